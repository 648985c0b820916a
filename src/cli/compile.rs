//! `streamplan compile`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use streamplan::{Document, ErrorKind, Plan, Profile};

use crate::{
    common::{self, CompileFlags},
    destinations::Destinations,
};

/// Compile a graph into a plan, and report on it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  streamplan compile graph.ron -o plan.ron
  streamplan compile graph.ron -o plan.ron --check    # in CI: is plan.ron current?")]
pub struct Args {
    /// The graph file
    graph: PathBuf,
    /// Write the plan here, and not to standard output
    #[arg(short, long, value_name = "PLAN")]
    output: Option<PathBuf>,
    /// Write nothing; exit with status 3 unless PLAN is what compiling gives now
    #[arg(long, requires = "output")]
    check: bool,
    /// Schedule by the costs that `run --profile` measured
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    flags: CompileFlags,
}

pub fn run(args: Args) -> crate::Outcome {
    let graph = args.flags.load(&args.graph)?;
    if matches!(graph, Document::Plan(_)) {
        return Err(format!("{} is a plan, not a graph", args.graph.display()).into());
    }
    let output = args.output.filter(|path| path != Path::new("-"));
    if let Some(path) = output.as_ref().filter(|_| !args.check) {
        let read = common::files_of(&graph, &args.graph);
        Destinations::reading(read.iter().chain(&args.profile)).claim("--output", path)?;
    }
    let mut options = args.flags.options();
    if let Some(path) = &args.profile {
        options = options.profile(Profile::load(path)?);
    }
    let plan = graph.into_plan(&options)?;
    match output {
        Some(path) if args.check => return check(&plan, &path),
        None if args.check => return Err("`--check` needs a plan file to compare with".into()),
        Some(path) => {
            plan.save(path)?;
            common::print_line(plan.report())?;
        }
        None => {
            common::print(plan.to_ron())?;
            common::note(plan.report());
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Compares what the files say, so that line endings and comments do not count.
fn check(fresh: &Plan, path: &Path) -> crate::Outcome {
    let reason = match Plan::load(path) {
        Ok(saved) if saved.to_ron() == fresh.to_ron() => {
            common::print_line(format_args!("{} is up to date", path.display()))?;
            return Ok(ExitCode::SUCCESS);
        }
        Ok(saved) if saved.policy() != fresh.policy() => "it was compiled with another `--policy`",
        Ok(_) => "the graph now compiles to another plan",
        Err(_) if !path.exists() => "it does not exist",
        Err(error) if error.kind() == ErrorKind::Plan => "it is not a valid plan",
        Err(error) => return Err(error.into()),
    };
    common::note(format_args!("{} is stale: {reason}; compile without `--check`", path.display()));
    Ok(ExitCode::from(common::DIFFERENT))
}
