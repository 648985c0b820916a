//! The options for reading a folder of pictures.

use std::path::PathBuf;

use super::LastBatch;
use super::{Checkpoint, Shard};

/// A folder of pictures, and how this process reads it.
///
/// JPEG and PNG files are found at any depth. A picture's label is the position of its top
/// subfolder among the sorted subfolders, or 0 if it lies directly in the folder.
///
/// ```
/// use streamplan::{ImageFolder, LastBatch, Shard};
///
/// let folder = ImageFolder::new("photos").shard(Shard::new(1, 4)?).last_batch(LastBatch::Pad);
/// # Ok::<(), streamplan::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ImageFolder {
    pub(super) path: PathBuf,
    pub(super) shard: Shard,
    pub(super) equal_shards: bool,
    pub(super) shuffle: Option<bool>,
    pub(super) last_batch: Option<LastBatch>,
    pub(super) skip_broken: Option<bool>,
    pub(super) resume: Option<Checkpoint>,
}

impl ImageFolder {
    /// The whole folder, read as the graph says. It is listed when the runtime is built.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            shard: Shard::default(),
            equal_shards: false,
            shuffle: None,
            last_batch: None,
            skip_broken: None,
            resume: None,
        }
    }

    /// Reads one share of each epoch. Every shard of a job needs the same seed.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// Makes a shard that is one sample short repeat its last, so that all run equally many
    /// iterations in an epoch.
    pub fn equal_shards(self, equal_shards: bool) -> Self {
        Self { equal_shards, ..self }
    }

    /// Overrides whether the graph's source shuffles each epoch.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle: Some(shuffle), ..self }
    }

    /// Overrides what the graph's source does with a short last batch.
    pub fn last_batch(self, last_batch: LastBatch) -> Self {
        Self { last_batch: Some(last_batch), ..self }
    }

    /// Overrides whether a broken picture is skipped and counted, or fails its iteration.
    pub fn skip_broken(self, skip_broken: bool) -> Self {
        Self { skip_broken: Some(skip_broken), ..self }
    }

    /// Starts where `checkpoint` was taken. Building the runtime fails if the files, the seed, the
    /// shard or the batching have changed since.
    pub fn resume(self, checkpoint: Checkpoint) -> Self {
        Self { resume: Some(checkpoint), ..self }
    }
}
