//! Tells a list's header from its first row, and finds the columns that it names.

use std::path::Path;

use super::{
    columns::{Fit, LABEL, PATH},
    fields::{self, SEPARATORS, Splitter},
};
use crate::source::datasets::names::{
    OTHER_FORMATS, PICTURE_EXTENSIONS, as_path, excerpt, has_extension,
};

pub(super) struct Header {
    pub separator: u8,
    /// In lower case.
    names: Vec<String>,
}

/// Where the path and the label are, in a table that has more than just those two in that order.
pub(super) struct Columns {
    pub separator: u8,
    pub count: usize,
    pub path: usize,
    pub label: usize,
}

/// Lines of a title or of notes that may stand above a header.
const MOST_NOTES: usize = 20;

/// How many of these lines stand above a header that names both columns. None may be a row.
pub(super) fn notes_above<'a>(
    lines: impl Iterator<Item = &'a [u8]>,
    folder: &Path,
    splitter: &mut Splitter,
) -> Option<usize> {
    let mut notes = lines.take(MOST_NOTES + 1).take_while(|line| !mentions_a_file(line, folder));
    notes.position(|line| naming_both_columns(line, splitter).is_some())
}

/// Whether a line starts with `# `, and is no row of a file with such a name.
pub(super) fn is_comment(line: &[u8], folder: &Path) -> bool {
    line.starts_with(b"# ") && !mentions_a_file(line, folder)
}

fn mentions_a_file(line: &[u8], folder: &Path) -> bool {
    let ends = (1..line.len()).filter(|&end| fields::is_separator(line[end]));
    // No path is longer, and the line may be.
    let mut paths = ends.take_while(|&end| end <= 4096).map(|end| fields::bare(&line[..end]));
    mentions_a_picture(line) || paths.any(|path| folder.join(as_path(path)).is_file())
}

fn words(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(|&byte| fields::is_separator(byte) || byte == b'"')
}

fn mentions_a_picture(line: &[u8]) -> bool {
    words(line)
        .map(as_path)
        .any(|path| has_extension(&path, PICTURE_EXTENSIONS) || has_extension(&path, OTHER_FORMATS))
}

fn naming_both_columns(line: &[u8], splitter: &mut Splitter) -> Option<Header> {
    let separators = SEPARATORS.into_iter().filter(|&it| it != b' ');
    separators
        .map(|separator| Header::of(line, separator, splitter))
        .find(Header::names_both_columns)
}

/// A line is a header if it names both columns, or if no part of it could be a sample's path or
/// label. Any other first line is a row, and so gets an error if it is a bad one.
pub(super) fn recognize(line: &[u8], folder: &Path, splitter: &mut Splitter) -> Option<Header> {
    if mentions_a_picture(line) {
        return None;
    }
    if let Some(header) = naming_both_columns(line, splitter) {
        return Some(header);
    }
    let outside_quotes = line.split(|&byte| byte == b'"').step_by(2).flatten();
    let separator =
        SEPARATORS.into_iter().find(|it| outside_quotes.clone().any(|byte| byte == it))?;
    let fields: Vec<_> = splitter.split(line, separator).into_iter().map(fields::bare).collect();
    if fields.len() < 2 || fields.iter().any(|field| folder.join(as_path(field)).is_file()) {
        return None;
    }
    // pandas numbers columns that have no names, and its index has none.
    if let [b"0", b"1"] | [b"", b"0", b"1"] = fields[..] {
        let names = ["", "path", "label"][3 - fields.len()..].iter().map(|&it| it.to_owned());
        return Some(Header { separator, names: names.collect() });
    }
    let is_number =
        |word: &[u8]| matches!(word, [b'0'..=b'9', ..] | [b'-' | b'+' | b'.', b'0'..=b'9', ..]);
    // pandas calls an index that it has read back "Unnamed: 0".
    let has_label = fields.iter().any(|field| is_number(field))
        || words(line).rfind(|word| !word.is_empty()).is_some_and(is_number);
    let has_path = line.contains(&b'/') || line.contains(&b'\\');
    (!has_label && !has_path).then(|| Header::of(line, separator, splitter))
}

impl Header {
    pub fn of(line: &[u8], separator: u8, splitter: &mut Splitter) -> Self {
        let name = |field| String::from_utf8_lossy(fields::bare(field)).to_lowercase();
        Self { separator, names: splitter.split(line, separator).into_iter().map(name).collect() }
    }

    fn names_both_columns(&self) -> bool {
        [PATH, LABEL].iter().all(|role| {
            let mut fits = self.names.iter().filter_map(|name| role.fit(name));
            fits.any(|fit| fit != Fit::AmongOtherWords)
        })
    }

    /// Whether it has one of the usual names.
    pub fn is_familiar(&self) -> bool {
        let mut words = PATH.words.iter().chain(LABEL.words);
        words.any(|word| self.names.iter().any(|name| name.contains(word)))
    }

    /// `None` if each row is a path and then a label.
    pub fn columns(&self, file: &Path) -> Result<Option<Columns>, String> {
        let (separator, count) = (self.separator, self.names.len());
        let labels = LABEL.best(&self.names, &[]);
        let paths = PATH.best(&self.names, &labels[..labels.len().min(1)]);
        let name = |column: usize| excerpt(self.names[column].as_bytes());
        let advice = "call the two that matter `path` and `label`";
        match (&paths[..], &labels[..]) {
            // Spaces also stand within names and paths, so they mark no columns.
            _ if separator == b' ' => Ok(None),
            (&[path], &[label]) if count > 2 || label < path => {
                if self.names[path] != "path" || self.names[label] != "label" {
                    let (file, path, label) = (file.display(), name(path), name(label));
                    log::info!("{file}: took the column {path} for paths, and {label} for labels");
                }
                Ok(Some(Columns { separator, count, path, label }))
            }
            _ if count == 2 => Ok(None),
            (&[one, other, ..], _) | (_, &[one, other, ..]) => {
                Err(format!("either {} or {} could be meant; {advice}", name(one), name(other)))
            }
            _ => Err(format!("the header has {count} columns; {advice}")),
        }
    }
}
