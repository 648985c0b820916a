//! Where a path leads, however it is spelt, and whether or not the file exists yet.

use std::{
    ffi::OsString,
    path::{Component, Path, PathBuf},
};

/// Systems give up on a chain of links at about this length.
const MOST_LINKS: usize = 40;

/// The entry of a folder that writing to a path would replace.
///
/// Two hard links are two places: files are replaced by renaming, which leaves the other link whole.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    /// The nearest folder that exists. Its number is the same through any mount.
    #[cfg(unix)]
    folder: Option<(u64, u64)>,
    rest: OsString,
}

impl Place {
    pub fn of(path: &Path) -> Self {
        let path = resolved(path);
        #[cfg(unix)]
        for folder in path.ancestors().skip(1) {
            use std::os::unix::fs::MetadataExt;

            if let (Ok(found), Ok(rest)) = (folder.metadata(), path.strip_prefix(folder)) {
                return Self { folder: Some((found.dev(), found.ino())), rest: folded(rest) };
            }
        }
        Self {
            #[cfg(unix)]
            folder: None,
            rest: folded(&path),
        }
    }
}

/// In lower case on the systems whose disks usually ignore case.
pub fn folded(name: impl AsRef<Path>) -> OsString {
    let name = name.as_ref().as_os_str();
    if cfg!(any(windows, target_os = "macos")) {
        name.to_ascii_lowercase()
    } else {
        name.to_owned()
    }
}

/// As `canonicalize`, but the end of the path need not exist, nor what a link names.
pub fn resolved(path: &Path) -> PathBuf {
    follow(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()), &mut 0)
}

fn follow(path: &Path, links: &mut usize) -> PathBuf {
    if let Ok(found) = path.canonicalize() {
        return found;
    }
    let mut reached = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            reached.pop();
            continue;
        }
        reached.push(part);
        if let Ok(found) = reached.canonicalize() {
            reached = found;
        } else if let Some(target) = reached.read_link().ok().filter(|_| *links < MOST_LINKS) {
            *links += 1;
            reached = follow(&reached.with_file_name(target), links);
        }
    }
    reached
}
