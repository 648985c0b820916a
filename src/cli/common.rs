//! What commands share: opening a plan or a graph, and printing.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use streamplan::{BoxError, CompileOptions, Document, LoadOptions, Plan, Policy};

/// The exit status for flags that do not go together.
pub const USAGE: u8 = 2;
/// The exit status for plans that differ or are stale.
pub const DIFFERENT: u8 = 3;

const COMPILING: &str = "Compiling a graph";

// Clap would take a doc comment here for the description of each command that flattens this.
#[derive(clap::Args)]
pub struct PlanArgs {
    /// A plan, or a graph to compile first
    pub file: PathBuf,
    #[command(flatten)]
    pub flags: CompileFlags,
}

impl PlanArgs {
    pub fn plan(&self) -> streamplan::Result<Plan> {
        Ok(self.plan_and_files()?.0)
    }

    /// Loads a plan, or compiles a graph, and says which files were read for it.
    pub fn plan_and_files(&self) -> streamplan::Result<(Plan, Vec<PathBuf>)> {
        let document = self.flags.load(&self.file)?;
        if matches!(document, Document::Plan(_)) {
            self.flags.warn_if_given(&self.file);
        }
        let files = files_of(&document, &self.file);
        Ok((document.into_plan(&self.flags.options())?, files))
    }

    /// What reports call the plan: its name, or its file if it has none.
    pub fn title(&self, plan: &Plan) -> String {
        match plan.name() {
            "" => self.file.display().to_string(),
            name => format!("`{name}`"),
        }
    }
}

#[derive(clap::Args)]
pub struct CompileFlags {
    /// Give one of the graph's parameters a value
    #[arg(long = "set", help_heading = COMPILING, value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// How device nodes are given streams [default: auto]
    #[arg(long, help_heading = COMPILING, value_parser = policies(), ignore_case = true)]
    policy: Option<Policy>,
    /// Use at most this many streams [default: 8 for auto, else no cap]
    #[arg(long, help_heading = COMPILING, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=u32::MAX.into()))]
    max_streams: Option<usize>,
    /// Search harder, then give up concurrency, until the temporaries fit in SIZE, such as 512MiB
    #[arg(long, help_heading = COMPILING, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
    /// Put temporaries and outputs at multiples of SIZE, a power of two [default: 256]
    #[arg(long, help_heading = COMPILING, value_name = "SIZE", value_parser = size)]
    alignment: Option<u64>,
    /// Keep each built-in operator a step of its own
    #[arg(long, help_heading = COMPILING)]
    no_fusion: bool,
    /// Accept nodes in any order
    #[arg(long, help_heading = COMPILING)]
    sort: bool,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as layers=4")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn policies() -> impl TypedValueParser<Value = Policy> {
    PossibleValuesParser::new(["single", "per-backend", "dfs", "minimal", "auto"])
        .try_map(|name| name.parse::<Policy>())
}

fn size(text: &str) -> Result<u64, &'static str> {
    let parsed = text.parse::<bytesize::ByteSize>();
    parsed.map(|size| size.0).map_err(|_| "expected a size such as 4096, 64MB or 1.5GiB")
}

impl CompileFlags {
    pub fn options(&self) -> CompileOptions {
        let mut options =
            CompileOptions::new().policy(self.policy.unwrap_or_default()).fusion(!self.no_fusion);
        if let Some(streams) = self.max_streams {
            options = options.max_streams(streams);
        }
        if let Some(bytes) = self.max_memory {
            options = options.max_memory(bytes);
        }
        if let Some(bytes) = self.alignment {
            options = options.alignment(bytes);
        }
        options
    }

    pub fn sets_parameters(&self) -> bool {
        !self.settings.is_empty()
    }

    pub fn load(&self, path: &Path) -> streamplan::Result<Document> {
        let mut options = LoadOptions::new().sort(self.sort);
        for (name, value) in &self.settings {
            options = options.set_from_str(name, value);
        }
        Document::load_with(path, &options)
    }

    /// Warns that the flags, if any were given, do nothing to the plan at `path`.
    pub fn warn_if_given(&self, path: &Path) {
        if self.policy.is_some() || self.options() != CompileOptions::new() {
            log::warn!(
                "{} is compiled already, so the compile flags leave it as it is",
                path.display()
            );
        }
    }
}

/// The files that were read for the document at `path`.
pub fn files_of(document: &Document, path: &Path) -> Vec<PathBuf> {
    match document {
        Document::Graph(graph) => graph.files().to_vec(),
        _ => vec![path.to_owned()],
    }
}

/// Writes a result to standard output. A reader that has gone away is no error.
pub fn print(result: impl Display) -> Result<(), BoxError> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write!(out, "{result}").and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {cause}").into())
        }
        _ => Ok(()),
    }
}

/// As [`print`], with a line break after it.
pub fn print_line(result: impl Display) -> Result<(), BoxError> {
    print(format_args!("{result}\n"))
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn note(message: impl Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}
