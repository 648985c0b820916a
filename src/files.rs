//! Reading text files within the limits, writing files atomically, and finding folders.

mod draft;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use crate::{Error, ErrorKind, Result, limits};

/// Reads a file of UTF-8, or of UTF-16 as PowerShell's `>` writes it, without its byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let failed = |cause| Error::io("read", path, cause);
    let not_text = |problem: &str| failed(io::Error::new(io::ErrorKind::InvalidData, problem));
    let too_large = || {
        let limit = bytesize::ByteSize(limits::FILE_BYTES);
        let message = format!("{} is larger than the limit of {limit}", path.display());
        Error::new(ErrorKind::Limit, message)
    };
    let file = File::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    if size > limits::FILE_BYTES {
        return Err(too_large());
    }
    // A pipe has no length, so the read is bounded too.
    let mut file = BufReader::new(file.take(limits::FILE_BYTES + 1));
    let utf_16_unit: Option<fn([u8; 2]) -> u16> = match file.fill_buf().map_err(failed)? {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes),
        // Weights given in place of a graph should not be read to their end.
        start if start.iter().take(16).any(|&byte| byte == 0) => {
            return Err(not_text("it is not a text file"));
        }
        _ => None,
    };
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize).map_err(|cause| failed(cause.into()))?;
    file.read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > limits::FILE_BYTES {
        return Err(too_large());
    }
    let mut text = match utf_16_unit {
        Some(unit) => from_utf_16(&bytes, unit)
            .ok_or_else(|| not_text("it starts as UTF-16, and is damaged"))?,
        None => String::from_utf8(bytes).map_err(|error| {
            let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
            not_text(&format!("line {line} is not UTF-8; save the file in that encoding"))
        })?,
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

pub(crate) fn from_utf_16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().map(|&pair| unit(pair))).collect::<Result<_, _>>().ok()
}

/// Writes beside `path`, syncs and renames, so that any failure leaves the old file whole or the
/// new one, even a loss of power.
pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace(path, write, |draft| match draft.sync_all() {
        // Some network and FUSE mounts cannot sync.
        Err(cause)
            if matches!(cause.kind(), io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput) =>
        {
            Ok(())
        }
        synced => synced,
    })
}

/// As [`write_atomically`] without waiting for the disk, for files that every iteration writes.
#[cfg(feature = "runtime")]
pub(crate) fn write_without_syncing(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace(path, write, |_| Ok(()))
}

fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    before_renaming: fn(&File) -> io::Result<()>,
) -> Result<()> {
    draft::replace(path, write, before_renaming).map_err(|cause| Error::io("write", path, cause))
}

/// Where `python3` keeps its packages, among which pip puts NVIDIA's libraries.
#[cfg(feature = "nvrtc")]
pub(crate) fn python_folders() -> Vec<std::path::PathBuf> {
    use std::process::{Command, Stdio};

    let script = "import sys; print(*sys.path, sys.prefix, sep='\\n')";
    let output = Command::new("python3").args(["-c", script]).stdin(Stdio::null()).output();
    let listing = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().map(Into::into).collect()
}
