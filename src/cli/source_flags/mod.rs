//! The flags that say how a run reads its pictures.

mod earlier_job;
mod order_file;
mod resume;
mod shard_files;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use streamplan::{BoxError, ImageFolder, LastBatch, Result, Shard};

pub use self::order_file::OrderFile;
use self::shard_files::of_shard;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading pictures")]
pub struct SourceFlags {
    /// Read share I of N, counted from 0; `auto` takes the share and the GPU from torchrun, Open
    /// MPI or Slurm's srun
    #[arg(long, value_name = "I/N|auto", value_parser = parse_shard)]
    shard: Option<ShardFlag>,
    /// Make all shards equally long, by repeating a short shard's last picture
    #[arg(long, requires = "shard")]
    equal_shards: bool,
    /// What becomes of a short last batch [default: as the graph says]
    #[arg(long, value_name = "HOW")]
    last_batch: Option<LastBatchFlag>,
    /// Skip and count broken pictures instead of failing
    #[arg(long)]
    skip_broken: bool,
    /// Read the pictures with these indices, in this order: a text file of numbers, or a .npy file,
    /// which may have a row for each epoch
    #[arg(long, value_name = "FILE")]
    pub order: Option<PathBuf>,
    /// The folder of the pictures' segmentation masks, for `read_masks`: PNG files of the same names
    #[arg(long, value_name = "FOLDER")]
    pub masks: Option<PathBuf>,
    /// Write the name of each label, a folder's subfolders, one on a line
    #[arg(long, value_name = "FILE")]
    pub classes: Option<PathBuf>,
    /// Go on from a checkpoint, with its seed, at any number of shards
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
}

#[derive(Clone)]
enum ShardFlag {
    Given(Shard),
    /// Asked once, so that its answer is printed once.
    Auto(OnceLock<Result<Shard>>),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LastBatchFlag {
    /// It is shorter
    Partial,
    /// It is filled by repeating its last picture
    Pad,
    /// It is left out
    Drop,
}

fn parse_shard(text: &str) -> Result<ShardFlag> {
    if text == "auto" {
        return Ok(ShardFlag::Auto(OnceLock::new()));
    }
    text.parse().map(ShardFlag::Given)
}

impl SourceFlags {
    /// `None` without `--shard`.
    pub fn shard(&self) -> Result<Option<Shard>> {
        match &self.shard {
            None => Ok(None),
            Some(ShardFlag::Given(shard)) => Ok(Some(*shard)),
            Some(ShardFlag::Auto(found)) => {
                found.get_or_init(Shard::from_launcher).clone().map(Some)
            }
        }
    }

    /// Says which shard this process takes, and why.
    pub fn announce_shard(&self) -> Result<()> {
        match &self.shard {
            Some(ShardFlag::Given(shard)) => log::info!("this is shard {shard}, from --shard"),
            // Asking the launcher logs its answer.
            Some(ShardFlag::Auto(_)) => _ = self.shard()?,
            None => {}
        }
        Ok(())
    }

    /// `path`, or under `--shard` `NAME.shard-I.EXT`: a launcher gives every process the same
    /// command line, and they must not share a file.
    pub fn own_file(&self, path: &Path) -> Result<PathBuf> {
        Ok(self.shard()?.map_or_else(|| path.to_owned(), |shard| of_shard(path, shard.index())))
    }

    /// As `own_file`, unless the user has named this shard's file in full.
    pub fn file_to_read(&self, given: &Path) -> Result<PathBuf> {
        let own = self.own_file(given)?;
        Ok(if !own.exists() && given.exists() { given.to_owned() } else { own })
    }

    /// The files that `--resume` may stand for.
    pub fn checkpoints_to_read(&self) -> Result<Vec<PathBuf>> {
        let Some(given) = &self.resume else { return Ok(Vec::new()) };
        Ok(vec![given.clone(), of_shard(given, 0), self.own_file(given)?])
    }

    pub fn resumes(&self) -> bool {
        self.resume.is_some()
    }

    /// A flag that was given, and means nothing to a plan that reads no pictures.
    pub fn needing_a_source(&self) -> Option<&'static str> {
        let flags = [
            ("--resume", self.resume.is_some()),
            ("--order", self.order.is_some()),
            ("--classes", self.classes.is_some()),
            ("--last-batch", self.last_batch.is_some()),
            ("--skip-broken", self.skip_broken),
            ("--equal-shards", self.equal_shards),
        ];
        flags.into_iter().find_map(|(flag, given)| given.then_some(flag))
    }

    /// All but `--order`. `checkpoint` is the name under which the run will keep its place.
    pub fn folder(&self, path: &Path, checkpoint: Option<&Path>) -> Result<ImageFolder, BoxError> {
        let shard = self.shard()?.unwrap_or_default();
        let mut folder = ImageFolder::new(path).shard(shard).equal_shards(self.equal_shards);
        if let Some(last_batch) = self.last_batch {
            folder = folder.last_batch(match last_batch {
                LastBatchFlag::Partial => LastBatch::Partial,
                LastBatchFlag::Pad => LastBatch::Pad,
                LastBatchFlag::Drop => LastBatch::Drop,
            });
        }
        if let Some(masks) = &self.masks {
            folder = folder.masks(masks);
        }
        if self.skip_broken {
            folder = folder.skip_broken(true);
        }
        if let Some(given) = &self.resume {
            folder = folder.resume(resume::checkpoint(given, self.shard()?, checkpoint)?);
        }
        Ok(folder)
    }
}
