//! The kinds of dataset.

mod directory;

use std::path::Path;

use super::dataset::Dataset;
use crate::Result;

/// Gives `None` for a path that is not of its kind.
type Open = fn(&Path) -> Option<Result<Box<dyn Dataset>>>;

/// They are asked in turn. The last takes any path, and says what is wrong with it.
const KINDS: &[Open] = &[directory::open];

pub(super) fn open(path: &Path) -> Result<Box<dyn Dataset>> {
    KINDS.iter().find_map(|open| open(path)).expect("the last kind takes any path")
}
