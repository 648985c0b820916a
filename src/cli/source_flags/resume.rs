//! Which file `--resume k.ron` stands for.
//!
//! A job without `--shard` leaves `k.ron`, and one with it leaves each `k.shard-I.ron`. If both are
//! there, the one that went on from the other counts, or else, with a warning, the one with this
//! job's shard count.
//!
//! | The job that counts left | This job's shard count | This process reads |
//! |---|---|---|
//! | `k.ron`, or any file named in full | any | that file |
//! | `k.shard-I.ron` | the same | its own |
//! | `k.shard-I.ron` | another | shard 0's, if the others stopped at the same place |

use std::path::{Path, PathBuf};

use streamplan::{BoxError, Checkpoint, Shard};

use super::shard_files::{self, of_shard};
use crate::destinations::is_same_file;

struct Saved {
    path: PathBuf,
    checkpoint: Checkpoint,
}

impl Saved {
    fn load(path: &Path) -> Result<Self, BoxError> {
        Ok(Self { path: path.to_owned(), checkpoint: Checkpoint::load(path)? })
    }

    fn count(&self) -> usize {
        self.checkpoint.shard().count()
    }
}

/// `shard` and `destination` are what `--shard` and `--checkpoint` say.
pub fn checkpoint(
    given: &Path,
    shard: Option<Shard>,
    destination: Option<&Path>,
) -> Result<Checkpoint, BoxError> {
    let saved = choose(given, shard)?;
    let (then, now) = (saved.checkpoint.shard(), shard.unwrap_or_default());
    if (then.index(), then.count()) != (now.index(), now.count()) {
        let name = saved.path.display();
        let replaces_it = |path: &Path| {
            is_same_file(path, &saved.path)
                || is_same_file(&of_shard(path, then.index()), &saved.path)
        };
        if destination.is_some_and(replaces_it) {
            return Err(format!(
                "{name} is of shard {then} and this is shard {now}, so give --checkpoint another \
                 name than --resume: one shard could replace what another has yet to read"
            )
            .into());
        }
        log::info!("resuming from {name}, of shard {then}");
    }
    Ok(saved.checkpoint)
}

fn choose(given: &Path, shard: Option<Shard>) -> Result<Saved, BoxError> {
    let now = shard.unwrap_or_default();
    let (first, own) = (of_shard(given, 0), of_shard(given, now.index()));
    // On a machine's own disk there may be only this shard's file.
    let first = if own.exists() && Checkpoint::load(&first).is_err() { &own } else { &first };
    if !first.exists() {
        return Saved::load(if shard.is_none() || given.exists() { given } else { &own });
    }
    if given.exists() && plain_file_counts(given, first, shard)? {
        return Saved::load(given);
    }
    let first = Saved::load(first)?;
    if first.count() != now.count() {
        check_all_stopped_with(&first, given)?;
        return Ok(first);
    }
    let own = Saved::load(if !own.exists() && given.exists() { given } else { &own })?;
    if own.count() != now.count() {
        let (own, first) = (own.path.display(), first.path.display());
        let advice = "name the file to go on from in full";
        return Err(format!("{own} is not of the same job as {first}; {advice}").into());
    }
    Ok(own)
}

/// Decides between `k.ron` and the shards' files, of which `first` is one.
fn plain_file_counts(plain: &Path, first: &Path, shard: Option<Shard>) -> Result<bool, BoxError> {
    let count = shard.unwrap_or_default().count();
    let (plain, first) = match (Saved::load(plain), Saved::load(first)) {
        (Ok(plain), Ok(first)) => (plain, first),
        // A damaged file does not matter to a job that has its own.
        (Ok(_), Err(_)) if shard.is_none() => return Ok(true),
        (Err(_), Ok(first)) if shard.is_some() && first.count() == count => return Ok(false),
        (Err(error), _) | (_, Err(error)) => return Err(error),
    };
    if first.checkpoint.follows(&plain.checkpoint) {
        return Ok(false);
    }
    if plain.checkpoint.follows(&first.checkpoint) {
        return Ok(true);
    }
    let names = format!("{} and {}", plain.path.display(), first.path.display());
    let plain_counts = match (plain.count() == count, first.count() == count) {
        (true, true) => shard.is_none(),
        (true, false) => true,
        (false, true) => false,
        (false, false) => {
            return Err(format!("{names} are of different jobs; move one of them away").into());
        }
    };
    let taken = if plain_counts { plain } else { first }.path;
    log::warn!(
        "{names} are of different jobs; going on with that of {}, which may be the earlier",
        taken.display()
    );
    Ok(plain_counts)
}

fn check_all_stopped_with(first: &Saved, given: &Path) -> Result<(), BoxError> {
    let mut apart = Vec::new();
    for path in shard_files::present(given, first.count()) {
        if !first.checkpoint.stands_for(&Checkpoint::load(&path)?) {
            apart.push(path.display().to_string());
        }
    }
    if apart.is_empty() {
        return Ok(());
    }
    Err(format!(
        "{} did not stop at the same place as {}, so another number of shards would lose or repeat \
         pictures; finish the epoch with {} shards, or name the file to go on from in full",
        apart.join(", "),
        first.path.display(),
        first.count()
    )
    .into())
}
