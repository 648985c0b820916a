//! The names of the files that each shard has for itself.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// `NAME.shard-I.EXT` for `NAME.EXT`.
pub fn of_shard(path: &Path, index: usize) -> PathBuf {
    tagged(path, &format!("shard-{index}"))
}

/// `NAME.TAG.EXT` for `NAME.EXT`.
pub fn tagged(path: &Path, tag: &str) -> PathBuf {
    let mut extension = OsString::from(tag);
    if let Some(given) = path.extension() {
        extension.extend([".".as_ref(), given]);
    }
    path.with_extension(extension)
}

/// Those that exist of the files of `count` shards, in order.
pub fn present(path: &Path, count: usize) -> Vec<PathBuf> {
    // The count comes from a file, and may be too large to try each.
    let folder = Path::new(".").join(path).with_file_name("");
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut indices: Vec<usize> =
        entries.filter_map(|entry| index_of(path, &entry.path())).collect();
    indices.retain(|&index| index < count);
    indices.sort_unstable();
    indices.into_iter().map(|index| of_shard(path, index)).collect()
}

/// The shard whose version of `path` has the name of `file`.
pub fn index_of(path: &Path, file: &Path) -> Option<usize> {
    let name = file.file_name()?;
    let lossy = name.to_string_lossy();
    let mut numbers = lossy.split('.').filter_map(|it| it.strip_prefix("shard-")?.parse().ok());
    numbers.find(|&index| of_shard(path, index).file_name() == Some(name))
}
