//! Keeps a command from writing over what it reads, or over another of its results.

#[path = "../../files/draft.rs"]
mod draft;
mod place;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use streamplan::BoxError;

pub use self::place::{Place, folded, resolved};

/// The files of one command. Add all that it reads, and then claim each that it writes.
#[derive(Default)]
pub struct Destinations {
    read: HashSet<Place>,
    /// With the flag that writes each.
    claimed: HashMap<Place, &'static str>,
    /// A folder that the command makes before it writes, with all above it.
    new_folders: HashSet<Place>,
}

impl Destinations {
    pub fn reading(files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut destinations = Self::default();
        for file in files {
            destinations.add_read(file.as_ref());
        }
        destinations
    }

    pub fn add_read(&mut self, file: &Path) {
        self.read.insert(Place::of(file));
    }

    pub fn add_new_folder(&mut self, folder: &Path) {
        self.new_folders.extend(resolved(folder).ancestors().map(Place::of));
    }

    /// Refuses, before work that may be long, a file that must not or cannot be written.
    pub fn claim(&mut self, flag: &'static str, path: &Path) -> Result<(), BoxError> {
        refuse_dash(flag, path)?;
        let (name, place) = (path.display(), Place::of(path));
        if path.is_dir() || self.new_folders.contains(&place) {
            return Err(format!("{flag} takes a file, and {name} is a folder").into());
        }
        // A device such as `/dev/null` loses nothing by being shared.
        if path.exists() && !path.is_file() {
            return Ok(());
        }
        if self.read.contains(&place) {
            return Err(replaces_input(flag, path));
        }
        if let Some(other) = self.claimed.insert(place, flag) {
            return Err(both_write(other, flag, path));
        }
        let exists = |folder: &Path| {
            Path::new(".").join(folder).is_dir() || self.new_folders.contains(&Place::of(folder))
        };
        match path.parent().filter(|folder| !exists(folder)) {
            Some(folder) => {
                Err(format!("cannot write {name}: there is no folder {}", folder.display()).into())
            }
            None => Ok(()),
        }
    }
}

pub fn replaces_input(flag: &str, path: &Path) -> BoxError {
    format!("{flag} would replace {}, which this run reads", path.display()).into()
}

pub fn both_write(one: &str, other: &str, path: &Path) -> BoxError {
    let name = path.display();
    if one == other {
        return format!("{one} would write two results to {name}").into();
    }
    format!("{one} and {other} would both write {name}").into()
}

/// Whoever types `-` means standard output, and would get a file that is awkward to remove.
pub fn refuse_dash(flag: &str, path: &Path) -> Result<(), BoxError> {
    if path.as_os_str() == "-" {
        return Err(format!("{flag} cannot write to standard output; give it a path").into());
    }
    Ok(())
}

/// Whether writing to `one` would replace the file `other`.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one.is_file() && Place::of(one) == Place::of(other)
}

/// Any failure leaves the old file whole. A link is followed, and a device is written to.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), BoxError> {
    draft::replace(path, |file| file.write_all(bytes), |_| Ok(()))
        .map_err(|cause| format!("cannot write {}: {cause}", path.display()).into())
}
