//! Saving a place in the sequence of batches, and checking that a run may resume from it.

use std::{fmt, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};

use super::order::SampleOrder;
use crate::{Error, ErrorKind, Result, files, text::SourceFile};

const VERSION: u32 = 1;

/// A place in a source's sequence of batches.
///
/// Give it to [`ImageFolder::resume`](super::ImageFolder::resume) to go on with the same bytes as
/// an unbroken run. `to_string` and `parse` convert it to and from RON, for keeping it inside a
/// model's own checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint(Saved);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "Checkpoint", deny_unknown_fields)]
struct Saved {
    version: u32,
    next_iteration: u64,
    /// The listing's fingerprint.
    listing: u64,
    order: SampleOrder,
}

impl Checkpoint {
    pub(super) fn new(order: SampleOrder, listing: u64, next_iteration: u64) -> Self {
        Self(Saved { version: VERSION, next_iteration, listing, order })
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::read(&files::read_text(path)?, &path.display())
    }

    /// Writes atomically: any failure leaves the old file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write_atomically(path.as_ref(), |file| writeln!(file, "{self}"))
    }

    /// The iteration that a resumed run starts with.
    pub fn next_iteration(&self) -> u64 {
        self.0.next_iteration
    }

    /// The seed that a resumed run needs.
    pub fn seed(&self) -> u64 {
        self.0.order.seed
    }

    fn read(text: &str, name: &dyn fmt::Display) -> Result<Self> {
        let saved = SourceFile::new(&name.to_string(), text, ErrorKind::Input)
            .parse(VERSION, |it: &Saved| it.version)?;
        // No run gets that far, and counting on from there could overflow.
        if saved.next_iteration > 1 << 62 {
            let message = format!("{name} is not a valid checkpoint: its iteration is too large");
            return Err(Error::new(ErrorKind::Input, message));
        }
        Ok(Self(saved))
    }

    /// The iteration to start with, if this run's batches are those that the checkpoint counted.
    pub(super) fn resume(&self, order: &SampleOrder, listing: u64) -> Result<u64> {
        let settings = |order: &SampleOrder| {
            [
                ("the number of pictures", order.pictures.to_string()),
                ("the seed", order.seed.to_string()),
                ("shuffling", order.shuffle.to_string()),
                ("the shard", format!("{}/{}", order.shard, order.shards)),
                ("equal shards", order.equal_shards.to_string()),
                ("the batch size", order.batch.to_string()),
                ("the last batch", format!("{:?}", order.last_batch).to_lowercase()),
            ]
        };
        let mut changes: Vec<String> = (settings(&self.0.order).into_iter().zip(settings(order)))
            .filter(|(then, now)| then != now)
            .map(|((what, then), (_, now))| format!("{what} was {then} and is now {now}"))
            .collect();
        if self.0.listing != listing && self.0.order.pictures == order.pictures {
            changes.push("the folder's pictures have other names or labels".to_owned());
        }
        if changes.is_empty() {
            return Ok(self.0.next_iteration);
        }
        let message = format!("cannot resume from the checkpoint: {}", changes.join("; "));
        Err(Error::new(ErrorKind::Input, message))
    }
}

impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(text, &"the text")
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Checkpoint")?;
        let style = ron::ser::PrettyConfig::new().new_line("\n");
        ron::ser::to_writer_pretty(f, &self.0, style).map_err(|_| fmt::Error)
    }
}
