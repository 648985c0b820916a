//! From a graph file to a plan file and back: diagnostics, translation, the formats and their commands.

mod builder;
mod copies;
mod damaged;
mod diagnostics;
mod kernels;
mod limits;
mod npy;
mod plan_file;
mod same_rules;
mod saved_files;
mod slips;
mod translation;

#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod inputs;
#[cfg(feature = "cli")]
mod mistakes;
#[cfg(feature = "cli")]
mod overwriting;

use std::path::{Path, PathBuf};

use streamplan::{CompileOptions, Graph, Plan, Policy};

/// A graph with a little of everything that needs no other file.
const SAMPLE: &str = include_str!("version1/graph.ron");

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Options whose streams stay the same in every release.
fn stable() -> CompileOptions {
    CompileOptions::new().policy(Policy::Dfs).fusion(false)
}

#[track_caller]
fn compile(graph: &str) -> Plan {
    Graph::parse(graph).unwrap().compile(&stable()).unwrap()
}

#[track_caller]
fn assert_says(error: impl ToString, words: &str) {
    let message = error.to_string();
    assert!(message.contains(words), "{words:?} is missing from:\n{message}");
}

/// `text` with its one `old` replaced, so that a test cannot pass by changing nothing.
#[track_caller]
fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old:?} is missing from:\n{text}");
    text.replacen(old, new, 1)
}
