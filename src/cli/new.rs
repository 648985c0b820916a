//! `streamplan new`.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use crate::common;

const STARTER: &str = include_str!("starter.ron");

/// Write a starter graph that runs as it is
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  streamplan new graph.ron && streamplan run graph.ron --out results"
)]
pub struct Args {
    /// The file to create, or - for standard output; an existing one is never replaced
    #[arg(default_value = "graph.ron")]
    file: PathBuf,
}

pub fn run(args: Args) -> crate::Outcome {
    if args.file.as_os_str() == "-" {
        common::print(STARTER)?;
        return Ok(ExitCode::SUCCESS);
    }
    let name = args.file.display();
    create(&args.file).map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => format!("{name} exists already; choose another name"),
        _ => format!("cannot write {name}: {cause}"),
    })?;
    common::print_line(format_args!("wrote {name}; `streamplan run {name}` runs it"))?;
    Ok(ExitCode::SUCCESS)
}

/// The file appears whole or not at all.
fn create(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    draft.write_all(STARTER.as_bytes())?;
    draft.persist_noclobber(path)?;
    Ok(())
}
