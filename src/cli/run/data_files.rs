//! Whether a file that a run would write is part of its data.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use crate::common::is_same_file;

/// Whether `file` is a picture in the folder or the list `data`, or may be a shard of that pattern.
pub fn holds(data: &Path, file: &Path) -> bool {
    if !file.is_file() {
        return false;
    }
    let mut head = Vec::new();
    let _ = File::open(file).and_then(|opened| opened.take(512).read_to_end(&mut head));
    let is_webp = head.get(8..12) == Some(b"WEBP");
    let is_picture = head.starts_with(b"\xff\xd8\xff") || head.starts_with(b"\x89PNG") || is_webp;
    if data.is_dir() {
        is_picture && is_in_folder(data, file)
    } else if has_extension(data, &["txt", "csv", "tsv"]) {
        is_picture && is_in_list(data, file)
    } else {
        has_extension(file, &["tar"]) || head.get(257..262) == Some(b"ustar")
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|it| found.eq_ignore_ascii_case(it)))
}

fn is_in_folder(folder: &Path, file: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    // A link may lead into the folder, or out of it.
    let spellings = [file.canonicalize(), std::path::absolute(file)];
    spellings.iter().flatten().any(|file| {
        for path in file.ancestors() {
            if path.canonicalize().is_ok_and(|path| path == folder) {
                return true;
            }
            // Neither `..` nor a hidden name is listed.
            if path.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b".")) {
                break;
            }
        }
        false
    })
}

/// Tries each piece of a line that ends in the file's name as a path, whatever the list's columns.
fn is_in_list(list: &Path, file: &Path) -> bool {
    let bytes = fs::read(list).unwrap_or_default();
    let from_utf_16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => from_utf_16(u16::from_le_bytes).into(),
        [0xfe, 0xff, ..] => from_utf_16(u16::from_be_bytes).into(),
        _ => String::from_utf8_lossy(&bytes),
    };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_file = |path: &str| is_same_file(&list.with_file_name(path.replace('\\', "/")), file);
    text.split(['\n', '\r', '\u{feff}']).any(|line| {
        line.match_indices(&*name).any(|(at, _)| {
            let starts = line[..at].match_indices([',', ';', '\t', ' ', '"']).map(|it| it.0 + 1);
            starts.chain([0]).any(|start| is_file(&line[start..at + name.len()]))
        })
    })
}
