//! Keeps `--resume` from taking an earlier job's place for that of the job that is starting.
//!
//! `--checkpoint k.ron` writes `k.ron` without `--shard`, and `k.shard-I.ron` with it. So a job does
//! not replace the files of one that was sharded the other way, and nothing in them says which job
//! came last. They are renamed, so that `--resume k.earlier-1.ron` still goes on from them.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use streamplan::{BoxError, Checkpoint};

use super::{
    SourceFlags,
    shard_files::{index_of, of_shard, present, tagged},
};
use crate::destinations::is_same_file;

impl SourceFlags {
    /// Makes the name `given` to `--checkpoint` stand for the job that is at `start`.
    pub fn set_earlier_job_aside(
        &self,
        given: &Path,
        start: &Checkpoint,
        has_state: bool,
    ) -> Result<(), BoxError> {
        let rivals = match self.shard {
            Some(_) => vec![given.to_owned()],
            None => present(given, usize::MAX),
        };
        let (read, aside) = (self.checkpoints_to_read()?, free_name(given));
        for path in rivals.iter().filter(|path| path.is_file()) {
            let Ok(rival) = Checkpoint::load(path) else { continue };
            // Another shard may have yet to read it.
            let is_read = rivals.iter().any(|it| read.iter().any(|read| is_same_file(read, it)));
            if start.follows(&rival) || (is_read && !rival.follows(start)) {
                continue;
            }
            let name = path.display();
            // The earlier job's state would stay behind, and be read with this job's place.
            if is_read || has_state {
                let advice = "move that job's files away, or give this one's other names";
                return Err(
                    format!("--resume could take {name}, of an earlier job; {advice}").into()
                );
            }
            let new = match self.shard {
                Some(_) => aside.clone(),
                None => of_shard(&aside, index_of(given, path).unwrap_or(0)),
            };
            match fs::rename(path, &new) {
                Ok(()) => log::warn!("{name} is of an earlier job; moved it to {}", new.display()),
                // Another shard was quicker.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => {
                    return Err(format!("cannot move {name}, of an earlier job: {cause}").into());
                }
            }
        }
        Ok(())
    }
}

/// The first `NAME.earlier-N.EXT` under which no job has files.
fn free_name(given: &Path) -> PathBuf {
    let mut names = (1_u64..).map(|number| {
        // Without an extension, a shard's number would take the place of this one.
        match given.extension() {
            Some(_) => tagged(given, &format!("earlier-{number}")),
            None => given.with_extension(format!("earlier-{number}.ron")),
        }
    });
    let is_free =
        |name: &PathBuf| name.symlink_metadata().is_err() && present(name, usize::MAX).is_empty();
    names.find(is_free).expect("a folder has only so many files")
}
