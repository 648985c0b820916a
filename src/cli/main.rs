//! The `streamplan` command. It uses the library's public API alone.
//!
//! The Python package compiles this file as a module, so what the commands share is `pub(crate)`.

mod check;
pub(crate) mod common;
mod compile;
mod completions;
pub(crate) mod destinations;
mod diff;
mod explain;
mod info;
mod inspect;
mod messages;
mod new;
mod ops;
pub(crate) mod pool_flags;
pub(crate) mod preview;
mod rehearse;
mod run;
pub(crate) mod runtime_flags;
pub(crate) mod source_flags;
mod tune;

use std::{ffi::OsString, process::ExitCode};

use clap::{Parser, Subcommand};

/// What a command ends with.
pub(crate) type Outcome = Result<ExitCode, streamplan::BoxError>;

/// Compiles a CPU+GPU dataflow graph into a proved execution plan, and runs it.
///
/// RUST_LOG=debug prints what the compiler decides, and RUST_LOG=trace each decision.
#[derive(Parser)]
#[command(name = "streamplan", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    New(new::Args),
    Compile(compile::Args),
    Check(check::Args),
    Inspect(inspect::Args),
    Explain(explain::Args),
    Diff(diff::Args),
    Run(Box<run::Args>),
    Rehearse(rehearse::Args),
    Ops(ops::Args),
    Info(info::Args),
    Tune(tune::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    execute(std::env::args_os())
}

/// Runs a command line, whose first word is the program's name.
pub(crate) fn execute(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    messages::install();
    let outcome = match Cli::parse_from(words).command {
        Command::New(args) => new::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Check(args) => check::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Run(args) => run::run(*args),
        Command::Rehearse(args) => rehearse::run(args),
        Command::Ops(args) => ops::run(args),
        Command::Info(args) => info::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Completions(args) => completions::run(args),
    };
    outcome.unwrap_or_else(|error| {
        // Diagnostics come with their own heading.
        let message = format!("{error:#}");
        common::note(format_args!(
            "error: {}",
            message.strip_prefix("error: ").unwrap_or(&message)
        ));
        ExitCode::FAILURE
    })
}
