//! Reading pictures: forms of data, orders, shards, launchers, checkpoints and previews.
#![cfg(feature = "cli")]

mod api;
mod checkpoints;
mod destinations;
#[path = "../driver/mod.rs"]
mod driver;
mod files;
mod folder;
mod forms;
mod order;
mod preview;
mod resizing;
mod shards;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use streamplan::Scope;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_streamplan");

/// A working folder with `graph.ron` and `photos/`.
struct Job(TempDir);

impl Job {
    fn new(pictures: usize) -> Self {
        let job = Self(TempDir::new().unwrap());
        fs::write(job.path("graph.ron"), folder::GRAPH).unwrap();
        fs::rename(folder::pictures(pictures).keep(), job.path("photos")).unwrap();
        job
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Adds `run` and its flags to a command line. It runs on the CPU unless they say otherwise.
    fn add_run(&self, mut command: Command, flags: &str) -> Command {
        command.current_dir(&self.0).args(["run", "graph.ron"]);
        if !flags.contains("--input images=") {
            command.args(["--input", "images=photos"]);
        }
        if !flags.contains("--device") {
            command.args(["--device", "cpu"]);
        }
        command.args(flags.split_whitespace());
        for launcher in ["RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "SLURM_JOB_ID"] {
            command.env_remove(launcher);
        }
        for step in ["SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"] {
            command.env_remove(step);
        }
        command
    }

    fn run(&self, flags: &str) -> Command {
        self.add_run(Command::new(BINARY), flags)
    }

    /// The files directly in a folder.
    fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        let name = |entry: &fs::DirEntry| entry.file_name().into_string().unwrap();
        entries.map(|entry| (name(&entry), fs::read(entry.path()).unwrap())).collect()
    }

    /// Each batch's labels in an output folder.
    fn labels(&self, folder: &str) -> Vec<Vec<i64>> {
        let names = self.files(folder).into_keys().filter(|name| name.starts_with("labels."));
        let scope = Scope::new();
        names
            .map(|name| scope.load_npy(self.path(folder).join(name)).unwrap().to_vec().unwrap())
            .collect()
    }
}

/// Runs a command, checks its exit status, and returns all that it printed.
fn ends_with(status: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{text}");
    text
}

fn assert_says(status: i32, command: &mut Command, wanted: &str) {
    let text = ends_with(status, command);
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}
