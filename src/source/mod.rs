//! Image folders: listing, epochs, shards and checkpoints.

mod checkpoint;
mod folder;
mod listing;
mod order;
mod shard;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

pub use checkpoint::Checkpoint;
pub use folder::ImageFolder;
pub(crate) use order::mix;
pub use shard::Shard;

use crate::{
    Error, ErrorKind, Result,
    ops::{LastBatch, SourceSpec},
    user_code::guarded_log,
};
use listing::Listing;
use order::Order;

/// An opened folder. A batch is a pure function of the iteration, so iterations can overlap.
pub(crate) struct Source {
    listing: Listing,
    order: Order,
    skip_broken: bool,
    first_iteration: u64,
    skipped: Mutex<BTreeSet<PathBuf>>,
}

pub(crate) struct Sample<'a> {
    pub path: &'a Path,
    pub label: i64,
    /// A hash of the seed, the epoch and the sample's place in the sorted listing.
    pub key: u64,
}

impl Source {
    pub fn open(folder: &ImageFolder, spec: SourceSpec, seed: u64) -> Result<Self> {
        let listing = Listing::read(&folder.path)?;
        let order = Order {
            pictures: listing.len(),
            seed,
            shuffle: folder.shuffle.unwrap_or(spec.shuffle),
            shard: folder.shard.index() as u64,
            shards: folder.shard.count() as u64,
            equal_shards: folder.equal_shards,
            batch: spec.batch as u64,
            last_batch: folder.last_batch.unwrap_or(spec.last_batch),
        };
        let (path, pictures) = (folder.path.display(), order.pictures);
        if order.last_batch == LastBatch::Drop && order.longest_shard() < order.batch {
            let share = if order.shards > 1 { " in any shard" } else { "" };
            let message = format!(
                "the {pictures} pictures in {path} fill no batch of {}{share}, and short batches \
                 are dropped; keep or pad the last batch instead",
                order.batch
            );
            return Err(Error::new(ErrorKind::Input, message));
        }
        if order.batches() == 0 {
            log::warn!("the {pictures} pictures in {path} leave shard {} no batch", folder.shard);
        }
        let (fewest, most) = order.batches_of_shards();
        if fewest != most {
            log::warn!(
                "the {pictures} pictures in {path} give some of the {} shards more batches than \
                 others ({most} against {fewest}), so a job that synchronizes in each step would \
                 hang; `--equal-shards`, or `equal_shards` in code, gives all {most}",
                order.shards
            );
        }
        let first_iteration = match &folder.resume {
            Some(checkpoint) => checkpoint.resume(&order, listing.fingerprint())?,
            None => 0,
        };
        let skip_broken = folder.skip_broken.unwrap_or(spec.skip_broken);
        Ok(Self { listing, order, skip_broken, first_iteration, skipped: Mutex::default() })
    }

    /// The graph's settings with the folder's overrides.
    pub fn spec(&self) -> SourceSpec {
        let Order { batch, shuffle, last_batch, .. } = self.order;
        SourceSpec { batch: batch as usize, shuffle, last_batch, skip_broken: self.skip_broken }
    }

    /// At most `spec().batch` samples, padded already if that was asked for. Empty only in a shard
    /// that has no batch at all.
    pub fn batch(&self, iteration: u64) -> Vec<Sample<'_>> {
        let sample = |(place, key)| {
            let (path, label) = self.listing.get(place);
            Sample { path, label, key }
        };
        self.order.batch(iteration).map(sample).collect()
    }

    /// 0, or where a checkpoint resumes.
    pub fn first_iteration(&self) -> u64 {
        self.first_iteration
    }

    /// How many iterations are left in the epoch that holds `iteration`, itself included. 0 in a
    /// shard that has no batch.
    pub fn left_in_epoch(&self, iteration: u64) -> u64 {
        self.order.batches() - self.order.locate(iteration).1
    }

    pub fn shard_index(&self) -> u64 {
        self.order.shard
    }

    pub fn checkpoint(&self, next_iteration: u64) -> Checkpoint {
        Checkpoint::new(self.order, self.listing.fingerprint(), next_iteration)
    }

    /// Counts a broken picture, and warns with its name, once however often it is met.
    pub fn note_skipped(&self, path: &Path, cause: &dyn std::fmt::Display) {
        let is_new = self.skipped.lock().insert(path.to_owned());
        if is_new {
            guarded_log!(Warn, "skipped {}: {cause}", path.display());
        }
    }

    pub fn skipped(&self) -> u64 {
        self.skipped.lock().len() as u64
    }
}
