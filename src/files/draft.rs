//! Replaces a file by renaming a draft over it. The command compiles this file too.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

/// Systems give up on a chain of links at about this length.
const MOST_LINKS: usize = 40;

/// Keeps the permissions of an old file. A link is followed, and a device is written to.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    before_renaming: fn(&File) -> io::Result<()>,
) -> io::Result<()> {
    // Renaming over `/dev/null` or over a link would replace it.
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return write(&mut File::options().write(true).open(path)?);
    }
    let target = behind_links(path)?;
    let folder = target.parent().unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new()
        .prefix(".streamplan-")
        .make_in(folder, |name| File::create_new(name))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    let mut buffered = BufWriter::new(draft.as_file());
    write(&mut buffered)?;
    before_renaming(buffered.into_inner()?)?;
    draft.persist(&target)?;
    Ok(())
}

/// The file that a link names, which need not exist.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match path.read_link() {
            Ok(target) => path.set_file_name(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("its links form a loop"))
}
