//! Reads a list's lines, however they were saved.

use std::{fs::File, io::Read, path::Path};

use super::fields::is_separator;
use crate::{Error, ErrorKind, Result, files, limits};

/// The file's bytes without a byte-order mark. They need not be UTF-8, as paths need not.
pub(super) fn read_text(file: &Path) -> Result<Vec<u8>> {
    let refusal =
        |problem| Error::new(ErrorKind::Input, format!("the list {} {problem}", file.display()));
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::io("read the list", file, cause))?;
    if bytes.len() as u64 > limits::FILE_BYTES {
        return Err(refusal(format!("has more than {} bytes", limits::FILE_BYTES)));
    }
    // Excel's "Unicode text" and PowerShell's `>` write UTF-16.
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        [0xef, 0xbb, 0xbf, ..] => {
            bytes.drain(..3);
            return Ok(bytes);
        }
        _ => return Ok(bytes),
    };
    let text = files::from_utf_16(&bytes[2..], unit).map(String::into_bytes);
    text.ok_or_else(|| refusal("starts as UTF-16, and is damaged".to_owned()))
}

/// Each line, with its number. Lines end in LF, CRLF or CR.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    let without_crlf =
        text.split(|&byte| byte == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it));
    let all = without_crlf.flat_map(|line| line.split(|&byte| byte == b'\r'));
    (1..).zip(all)
}

/// A spreadsheet saves an empty row as its separators.
pub(super) fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|&byte| is_separator(byte) || byte == b'"')
}

/// Before the header, Excel names the separator, and PowerShell the rows' type.
pub(super) fn is_preamble(line: &[u8]) -> bool {
    matches!(line, [b's', b'e', b'p', b'=', _]) || line.starts_with(b"#TYPE ")
}
