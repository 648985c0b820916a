//! The one thing that differs between kinds of source: where the bytes come from.

use std::borrow::Cow;

use crate::BoxError;

/// Encoded pictures with labels, in a fixed order. A sample's `place` counts from 0.
pub(super) trait Dataset: Send + Sync {
    fn len(&self) -> u64;

    /// A hash of the samples' names and labels, by which a checkpoint knows its dataset.
    fn fingerprint(&self) -> u64;

    fn label(&self, place: u64) -> i64;

    /// What messages call the sample.
    fn name(&self, place: u64) -> String;

    /// Many threads call this at once. An error makes the sample a broken picture, and so should
    /// more bytes than `limits::FILE_BYTES`.
    fn read(&self, place: u64) -> Result<Cow<'_, [u8]>, BoxError>;
}
