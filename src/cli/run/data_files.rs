//! Whether a file or folder that a run would write is part of its data, or would become so.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, DirEntry, File},
    io::Read,
    path::{Path, PathBuf},
};

use crate::destinations::{Place, is_same_file, resolved};

const PICTURES: &[&str] = &["jpg", "jpeg", "jpe", "jfif", "png", "webp"];

/// Whether `file` is a picture in the folder or the list `data`, or may be a shard of that pattern.
pub fn holds(data: &Path, file: &Path) -> bool {
    if !file.is_file() {
        return false;
    }
    let mut head = Vec::new();
    let _ = File::open(file).and_then(|opened| opened.take(512).read_to_end(&mut head));
    let is_picture = head.starts_with(b"\xff\xd8\xff")
        || head.starts_with(b"\x89PNG")
        || head.get(8..12) == Some(b"WEBP")
        || has_extension(file, PICTURES);
    if data.is_dir() {
        is_picture && is_reached(data, file)
    } else if has_extension(data, &["txt", "csv", "tsv"]) {
        is_picture && is_in_list(data, file)
    } else {
        has_extension(file, &["tar"]) || head.get(257..262) == Some(b"ustar")
    }
}

/// Whether a listing of `folder` would take `file` for a picture, once it is written.
pub fn would_list(folder: &Path, file: &Path, is_picture: bool) -> bool {
    (is_picture || has_extension(file, PICTURES)) && folder.is_dir() && is_reached(folder, file)
}

/// The subfolder of `folder` that is `inner` or holds it, unless a listing passes over it.
pub fn class_of(folder: &Path, inner: &Path) -> Option<String> {
    let (folder, inner) = (Place::of(folder), resolved(inner));
    let class = inner.ancestors().find(|it| it.parent().is_some_and(|it| Place::of(it) == folder));
    let name = class?.file_name().filter(|name| !is_hidden(name))?;
    Some(name.to_string_lossy().into_owned())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|it| found.eq_ignore_ascii_case(it)))
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

fn is_link_to(entry: &DirEntry, file: &Path) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink()) && resolved(&entry.path()) == file
}

/// Walks `folder` as a listing does, since a link anywhere in it may lead to `file`.
fn is_reached(folder: &Path, file: &Path) -> bool {
    let file = resolved(file);
    let is_listed = file.file_name().is_some_and(|name| !is_hidden(name));
    let parent = file.parent().filter(|_| is_listed).map(Place::of);
    let (mut open, mut seen) = (vec![folder.to_owned()], HashSet::new());
    while let Some(folder) = open.pop() {
        let place = Place::of(&folder);
        if parent.as_ref() == Some(&place) {
            return true;
        }
        if !seen.insert(place) {
            continue;
        }
        for entry in entries(&folder).filter(|entry| !is_hidden(&entry.file_name())) {
            if is_link_to(&entry, &file) {
                return true;
            }
            if !entry.file_type().is_ok_and(|kind| kind.is_file()) && entry.path().is_dir() {
                open.push(entry.path());
            }
        }
    }
    false
}

/// Tries each piece of a line that ends in a name of the file as a path, whatever the columns.
fn is_in_list(list: &Path, file: &Path) -> bool {
    let (text, file) = (text_of(list).replace('\\', "/"), resolved(file));
    let lines = || text.split(['\n', '\r', '\u{feff}']);
    // The list may know the file by the name of a link, in any of the folders that it mentions.
    let pieces = lines().flat_map(|line| line.split([',', ';', '\t', '"']));
    let folders: HashSet<&str> =
        pieces.map(|piece| piece.trim().rsplit_once('/').map_or(".", |it| it.0)).collect();
    let links = folders.into_iter().flat_map(|folder| entries(&list.with_file_name(folder)));
    let mut paths: Vec<PathBuf> =
        links.filter(|entry| is_link_to(entry, &file)).map(|entry| entry.path()).collect();
    paths.push(file.clone());
    let names = paths.iter().filter_map(|path| path.file_name());
    names.map(OsStr::to_string_lossy).any(|name| {
        lines().any(|line| {
            line.match_indices(&*name).any(|(at, _)| {
                let starts =
                    line[..at].match_indices([',', ';', '\t', ' ', '"']).map(|it| it.0 + 1);
                let mut pieces = starts.chain([0]).map(|start| &line[start..at + name.len()]);
                pieces.any(|path| is_same_file(&list.with_file_name(path), &file))
            })
        })
    })
}

fn text_of(list: &Path) -> String {
    let bytes = fs::read(list).unwrap_or_default();
    let from_utf_16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes[..] {
        [0xff, 0xfe, ..] => from_utf_16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => from_utf_16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    }
}
