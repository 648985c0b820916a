//! Tells titles and comments from rows, and finds the header among them.

use std::path::Path;

use super::{
    fields::{self, SEPARATORS, Splitter},
    header::{self, mentions_a_picture, words},
};
use crate::source::datasets::names::{as_path, excerpt, parse_label};

/// Lines that may stand above a header, not counting comments.
const MOST_NOTES: usize = 20;
/// No path is longer, and a line may be.
const LONGEST_PATH: usize = 4096;

/// The number of the header's line, if it names both columns. No row stands above it.
///
/// A title may name both too, so the last such line counts. A comment counts only if it describes
/// the row under it, as NumPy's `# label,path` does.
pub(super) fn header_line<'a>(
    lines: impl Iterator<Item = (u32, &'a [u8])>,
    folder: &Path,
    splitter: &mut Splitter,
) -> Option<u32> {
    let (mut header, mut comment, mut notes) = (None, None, 0);
    for (number, line) in lines {
        if let Some((at, text)) = comment.filter(|_| notes == 0 && !line.starts_with(b"# "))
            && header::describes(text, line, splitter)
        {
            return Some(at);
        }
        if is_comment(line, folder) {
            if comment.is_none() || header::names_both_columns(uncommented(line), splitter) {
                comment = Some((number, uncommented(line)));
            }
        } else if notes > MOST_NOTES || is_sample(line, folder) {
            break;
        } else {
            notes += 1;
            if header::names_both_columns(line, splitter) {
                header = Some(number);
            }
        }
    }
    header
}

/// Whether a line starts with `#`, and is no row of a file with such a name.
pub(super) fn is_comment(line: &[u8], folder: &Path) -> bool {
    line.starts_with(b"#") && !starts_with_a_file(line, folder)
}

pub(super) fn uncommented(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"#").unwrap_or(line)
}

/// Whether a line has only a picture's path and a label, whatever a header may say.
pub(super) fn is_plain_row(line: &[u8]) -> bool {
    matches!(cells(line)[..], [path, label] if mentions_a_picture(path) && is_label(label))
}

/// The lines that were passed over and could have been meant as samples.
#[derive(Default)]
pub(super) struct Doubts {
    pub count: usize,
    first: String,
}

impl Doubts {
    pub fn pass_over(&mut self, (number, line): (u32, &[u8]), folder: &Path) {
        let text = uncommented(line).trim_ascii_start();
        let is_like_a_row = || {
            let is_pair = words(text).filter(|word| !word.is_empty()).count() == 2;
            is_pair || text.contains(&b'/') || text.contains(&b'\\') || is_sample(text, folder)
        };
        if words(text).any(is_label) && (!line.starts_with(b"#") || is_like_a_row()) {
            if self.count == 0 {
                self.first = format!("line {number}, {}", excerpt(line));
            }
            self.count += 1;
        }
    }

    pub fn warn(&self, file: &Path) {
        let (file, first) = (file.display(), &self.first);
        match self.count {
            0 => {}
            1 => log::warn!("{file}: took {first}, for a note and not a sample"),
            count => {
                log::warn!("{file}: took {count} lines for notes and not samples, from {first}")
            }
        }
    }
}

/// Whether a line names a picture or a file, or is two cells of which one is a label.
fn is_sample(line: &[u8], folder: &Path) -> bool {
    let cells = cells(line);
    let after_label = line.splitn(2, |&byte| byte == b' ').skip(1);
    let mut paths = cells.iter().copied().chain(after_label);
    mentions_a_picture(line)
        || starts_with_a_file(line, folder)
        || (cells.len() == 2 && cells.iter().any(|cell| is_label(cell)))
        || (words(line).any(is_label) && paths.any(|path| is_file(path, folder)))
}

fn cells(line: &[u8]) -> Vec<&[u8]> {
    let line = fields::without_empty_end(&line[..line.len().min(LONGEST_PATH)]);
    line.split(|byte| *byte != b' ' && SEPARATORS.contains(byte)).collect()
}

fn is_label(field: &[u8]) -> bool {
    parse_label(fields::bare(field)).is_some()
}

fn starts_with_a_file(line: &[u8], folder: &Path) -> bool {
    let mut ends = (1..line.len().min(LONGEST_PATH)).filter(|&end| fields::is_separator(line[end]));
    ends.any(|end| is_file(&line[..end], folder))
}

fn is_file(field: &[u8], folder: &Path) -> bool {
    let path = fields::bare(field);
    let exists = |path: &[u8]| folder.join(as_path(path)).is_file();
    let with_slashes = path.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte });
    exists(path) || (path.contains(&b'\\') && exists(&with_slashes.collect::<Vec<_>>()))
}
