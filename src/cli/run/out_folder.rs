//! The folder of `--out`, and the names of the files in it.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use streamplan::{BoxError, Outputs, Plan, Shard};

use crate::destinations::{Place, both_write, folded, refuse_dash, resolved};

pub struct OutFolder {
    /// With this shard's subfolder.
    pub path: PathBuf,
    /// Each output's name, as its files begin.
    stems: HashSet<OsString>,
    iterations: Range<u64>,
}

impl OutFolder {
    pub fn new(
        given: &Path,
        shard: Option<Shard>,
        plan: &Plan,
        iterations: Range<u64>,
    ) -> Result<Self, BoxError> {
        refuse_dash("--out", given)?;
        // Making `a/../b` would make `a` too.
        let has_detour = given.iter().any(|part| part == "..");
        let mut path = if has_detour { resolved(given) } else { given.to_owned() };
        if let Some(shard) = shard {
            path.push(format!("shard-{}", shard.index()));
        }
        let mut stems = HashSet::new();
        for (name, _) in plan.outputs() {
            if !stems.insert(folded(stem(name))) {
                return Err(both_write("--out", "--out", &path.join(file_name(name, 0))));
            }
        }
        Ok(Self { path, stems, iterations })
    }

    pub fn create(&self) -> Result<(), BoxError> {
        fs::create_dir_all(&self.path)
            .map_err(|cause| format!("cannot create {}: {cause}", self.path.display()).into())
    }

    pub fn save(&self, outputs: &Outputs) -> streamplan::Result<()> {
        for (name, tensor) in outputs.iter() {
            tensor.save_npy(self.path.join(file_name(name, outputs.iteration())))?;
        }
        Ok(())
    }

    /// The files and links that are there already under the names that this run writes.
    pub fn to_be_replaced(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.path.read_dir().into_iter().flatten().flatten();
        entries.filter(|entry| self.writes_name(&entry.file_name())).map(|entry| entry.path())
    }

    /// Whether an output goes to this file, which need not exist.
    pub fn writes(&self, file: &Path) -> bool {
        let file = resolved(file);
        file.file_name().is_some_and(|name| {
            self.writes_name(name) && Place::of(&self.path.join(name)) == Place::of(&file)
        })
    }

    fn writes_name(&self, name: &OsStr) -> bool {
        let name = folded(name);
        let parts = name.to_str().and_then(|name| name.strip_suffix(".npy")?.rsplit_once('.'));
        let Some((stem, number)) = parts else { return false };
        let is_written = |it: u64| self.iterations.contains(&it) && format!("{it:06}") == number;
        self.stems.contains(OsStr::new(stem)) && number.parse().is_ok_and(is_written)
    }
}

fn file_name(output: &str, iteration: u64) -> String {
    format!("{}.{iteration:06}.npy", stem(output))
}

/// Percent-encodes what some file system refuses. Letters of any script stay as they are.
fn stem(output: &str) -> String {
    let encode = |c: char| match c.is_ascii_control() || r#"/\:*?"<>|%"#.contains(c) {
        true => format!("%{:02X}", c as u8),
        false => c.to_string(),
    };
    output.chars().map(encode).collect()
}
