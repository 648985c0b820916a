//! Tells a list's header from its first row, and finds the columns that it names.

use std::path::Path;

use super::{
    columns::{Fit, LABEL, PATH},
    fields::{self, SEPARATORS, Splitter},
};
use crate::source::datasets::names::{
    OTHER_FORMATS, PICTURE_EXTENSIONS, as_path, excerpt, has_extension, parse_label,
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

pub(super) fn words(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(|&byte| fields::is_separator(byte) || byte == b'"')
}

/// A pattern such as `*.png` names none.
pub(super) fn mentions_a_picture(line: &[u8]) -> bool {
    words(line)
        .filter(|word| !word.starts_with(b"*."))
        .map(as_path)
        .any(|path| has_extension(&path, PICTURE_EXTENSIONS) || has_extension(&path, OTHER_FORMATS))
}

/// With any separator, spaces too.
pub(super) fn names_both_columns(line: &[u8], splitter: &mut Splitter) -> bool {
    SEPARATORS.into_iter().any(|it| Header::of(line, it, splitter).names_both_columns())
}

/// Whether `row` has a path and a label where `line`, read as a header, puts them.
pub(super) fn describes(line: &[u8], row: &[u8], splitter: &mut Splitter) -> bool {
    SEPARATORS.into_iter().filter(|&it| it != b' ').any(|separator| {
        let names = Header::of(line, separator, splitter).names;
        let (labels, fields) = (LABEL.best(&names, &[]), splitter.split(row, separator));
        let (&[path], &[label]) = (&PATH.best(&names, &labels)[..], &labels[..]) else {
            return false;
        };
        (path.max(label) + 1..=names.len()).contains(&fields.len())
            && parse_label(fields::bare(fields[label])).is_some()
    })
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

    /// Whether it puts a label past the end of `row`, as `Pets, images, labels` does for `a.jpg,3`.
    pub fn is_title_above(&self, row: &[u8], splitter: &mut Splitter) -> bool {
        let cells = splitter.split(row, self.separator).len();
        self.separator != b' '
            && LABEL.best(&self.names, &[]).iter().any(|&label| label >= cells.max(2))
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
