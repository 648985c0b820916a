//! Deals a dataset into batches, epoch after epoch.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{
    checkpoint::Checkpoint,
    dataset::Dataset,
    datasets,
    folder::ImageFolder,
    order::SampleOrder,
    spec::{LastBatch, SourceSpec},
};
use crate::{BoxError, Error, ErrorKind, Result, user_code::guarded_log};

/// An opened dataset. A batch is a pure function of the iteration, so iterations can overlap.
pub(crate) struct Source {
    dataset: Box<dyn Dataset>,
    order: SampleOrder,
    skip_broken: bool,
    first_iteration: u64,
    /// The places of broken pictures.
    skipped: Mutex<BTreeSet<u64>>,
    has_lost_detail: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Sample {
    place: u64,
    pub label: i64,
    /// A hash of the seed, the epoch and the sample's place in the dataset.
    pub key: u64,
}

impl Source {
    pub fn open(folder: &ImageFolder, spec: SourceSpec, seed: u64) -> Result<Self> {
        let dataset = datasets::open(&folder.path)?;
        let order = SampleOrder {
            pictures: dataset.len(),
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
            Some(checkpoint) => checkpoint.resume(&order, dataset.fingerprint())?,
            None => 0,
        };
        let skip_broken = folder.skip_broken.unwrap_or(spec.skip_broken);
        let (skipped, has_lost_detail) = Default::default();
        Ok(Self { dataset, order, skip_broken, first_iteration, skipped, has_lost_detail })
    }

    /// The graph's settings with the folder's overrides.
    pub fn spec(&self) -> SourceSpec {
        let SampleOrder { batch, shuffle, last_batch, .. } = self.order;
        SourceSpec { batch: batch as usize, shuffle, last_batch, skip_broken: self.skip_broken }
    }

    /// At most `spec().batch` samples, padded already if that was asked for. Empty only in a shard
    /// that has no batch at all.
    pub fn batch(&self, iteration: u64) -> Vec<Sample> {
        let sample = |(place, key)| Sample { place, label: self.dataset.label(place), key };
        self.order.batch(iteration).map(sample).collect()
    }

    /// The sample's file, still encoded.
    pub fn read(&self, sample: Sample) -> Result<Cow<'_, [u8]>, BoxError> {
        self.dataset.read(sample.place)
    }

    pub fn name(&self, sample: Sample) -> String {
        self.dataset.name(sample.place)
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
        Checkpoint::new(self.order, self.dataset.fingerprint(), next_iteration)
    }

    /// Counts a broken picture, and warns with its name, once however often it is met.
    pub fn note_skipped(&self, sample: Sample, cause: &dyn std::fmt::Display) {
        let is_new = self.skipped.lock().insert(sample.place);
        if is_new {
            guarded_log!(Warn, "skipped {}: {cause}", self.name(sample));
        }
    }

    /// Notes that a picture was scaled down to fit its bound, and says whether it is the first.
    pub fn note_lost_detail(&self) -> bool {
        !self.has_lost_detail.swap(true, Relaxed)
    }

    pub fn skipped(&self) -> u64 {
        self.skipped.lock().len() as u64
    }
}
