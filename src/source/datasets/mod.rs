//! The kinds of dataset.

mod directory;

use std::path::Path;

use super::dataset::Dataset;
use crate::{Error, ErrorKind, Result};

/// Gives `None` for a path that is not of its kind.
type Open = fn(&Path) -> Option<Result<Box<dyn Dataset>>>;

/// They are asked in turn. A path that none of them knows is taken for a folder.
const KINDS: &[Open] = &[];

pub(super) fn open(path: &Path) -> Result<Box<dyn Dataset>> {
    let dataset =
        KINDS.iter().find_map(|open| open(path)).unwrap_or_else(|| directory::open(path))?;
    if dataset.len() == 0 {
        return Err(Error::new(ErrorKind::Input, format!("{} has no picture", path.display())));
    }
    Ok(dataset)
}
