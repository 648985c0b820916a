//! A text file with a picture's path and its label on each line.

mod columns;
mod fields;
mod header;
mod notes;
#[cfg(test)]
mod tests;
mod text;
mod top;

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use self::{
    fields::{Splitter, is_separator},
    header::Columns,
    notes::Doubts,
    text::{is_blank, lines, read_text},
    top::Top,
};
use super::names::{self, Names, PICTURE_EXTENSIONS, as_path, excerpt, has_extension};
use crate::{
    Error, ErrorKind, Result,
    source::dataset::{self, Dataset, Unread},
};

/// A list's rows, in its order.
#[derive(Default)]
struct List {
    file: PathBuf,
    paths: Names,
    labels: Vec<i64>,
    lines: Vec<u32>,
    fingerprint: u64,
    doubts: Doubts,
}

pub(super) fn open(file: &Path) -> Result<Box<dyn Dataset>> {
    let list = List::parse(file, &read_text(file)?)?;
    list.doubts.warn(file);
    list.check_some_file_exists()?;
    Ok(Box::new(list))
}

impl List {
    fn parse(file: &Path, text: &[u8]) -> Result<Self> {
        let mut list = Self { file: file.to_owned(), ..Self::default() };
        let (mut rows, mut splitter) = (lines(text), Splitter::new());
        let folder = list.folder().to_owned();
        let Top { mut first, columns } = top::read(file, text, &mut rows, &mut list.doubts)?;
        while let Some((number, line)) = first.take().or_else(|| rows.find(|it| !is_blank(it.1))) {
            // Another column than the path may start with `#`, as in `#7,a.jpg,3`.
            let is_cell = |it: &Columns| {
                it.path > 0 && !line.starts_with(b"# ") && line.contains(&it.separator)
            };
            if notes::is_comment(line, &folder) && !columns.as_ref().is_some_and(is_cell) {
                list.doubts.pass_over((number, line), &folder);
                continue;
            }
            let row = match &columns {
                Some(columns) => fields::whole_row(line, &mut rows, columns.separator)
                    .and_then(|row| in_columns(&row, columns, &mut splitter)),
                None => list.path_then_label(line, &mut splitter),
            };
            let row = row.map_err(|problem| match list.lines.last() {
                Some(above) if header::names_both_columns(line, &mut splitter) => format!(
                    "{problem}; if this is the header, line {above} is a row above it: move that \
                     down, or start it with `#` if it is a note"
                ),
                _ => problem,
            });
            row.and_then(|(path, label)| list.push(path, label, number))
                .map_err(|problem| at_line(file, number, problem))?;
        }
        list.paths.shrink_to_fit();
        Ok(list)
    }

    /// Without any file the list was misread or has moved, which skipping broken pictures would hide.
    fn check_some_file_exists(&self) -> Result<()> {
        const TRIES: u64 = 100;
        let rows = self.len();
        let spread = (0..rows).step_by((rows / TRIES).max(1) as usize);
        if rows == 0 || (0..rows.min(TRIES)).chain(spread).any(|row| self.path(row).is_file()) {
            return Ok(());
        }
        let message = format!(
            "there is no file {}, nor any other of the list's first rows; a path is relative to \
             the list, and further columns need a header",
            self.name(0)
        );
        Err(Error::new(ErrorKind::Input, message))
    }

    fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    fn has_file(&self, path: &[u8]) -> bool {
        self.folder().join(as_path(path)).is_file()
    }

    /// The label is the row's last field, so a path may hold separators even without quotes.
    fn path_then_label(&self, line: &[u8], splitter: &mut Splitter) -> Result<Row, String> {
        let separator = fields::last_separator(line);
        let fields = match line.trim_ascii_start().starts_with(b"\"") {
            true => splitter.split(line, separator),
            // Quotes within a path are its own.
            false => fields::without_empty_end(line).split(|&byte| byte == separator).collect(),
        };
        let [before @ .., label] = &fields[..] else { return Err(incomplete(line)) };
        let path = before.join(&separator).trim_ascii().to_vec();
        if path.is_empty() {
            return Err(incomplete(line));
        }
        let label = whole_number(label, line)?;
        // Only the file's presence tells such a path from further columns.
        let may_be_columns = match has_extension(&as_path(&path), PICTURE_EXTENSIONS) {
            true => before.len() > 1 && separator != b' ',
            false => path.iter().any(|&byte| is_separator(byte)),
        };
        if may_be_columns && !self.has_file(&path) {
            return Err(format!(
                "there is no file {}; a row with more than a path and a label needs a header that \
                 names the columns `path` and `label`",
                excerpt(&path)
            ));
        }
        Ok((path, label))
    }

    fn push(&mut self, mut path: Vec<u8>, label: i64, line: u32) -> Result<(), String> {
        if path.contains(&0) {
            return Err("the path holds a zero byte; save the list as UTF-8".to_owned());
        }
        if path.contains(&b'\n') {
            return Err(format!("the path {} holds a line break", excerpt(&path)));
        }
        // As written on Windows.
        if path.contains(&b'\\') && !self.has_file(&path) {
            path.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
        }
        if std::str::from_utf8(&path).is_err() && !self.has_file(&path) {
            return Err(format!("there is no file {}; save the list as UTF-8", excerpt(&path)));
        }
        self.fingerprint = names::add_to_fingerprint(self.fingerprint, &as_path(&path), label);
        self.paths.push(&as_path(&path));
        self.labels.push(label);
        self.lines.push(line);
        Ok(())
    }

    fn path(&self, place: u64) -> PathBuf {
        self.folder().join(self.paths.get(place as usize))
    }
}

/// A path and a label.
type Row = (Vec<u8>, i64);

fn in_columns(line: &[u8], columns: &Columns, splitter: &mut Splitter) -> Result<Row, String> {
    let fields = splitter.split(line, columns.separator);
    if fields.len() > columns.count {
        return Err(format!("{} has more columns than the header", excerpt(line)));
    }
    let field =
        |column: usize| fields.get(column).map(|it| it.trim_ascii()).filter(|it| !it.is_empty());
    match (field(columns.path), field(columns.label)) {
        (Some(path), Some(label)) => Ok((path.to_vec(), whole_number(label, line)?)),
        _ => Err(incomplete(line)),
    }
}

fn at_line(file: &Path, number: u32, problem: String) -> Error {
    Error::new(ErrorKind::Input, format!("{}, line {number}: {problem}", file.display()))
}

fn incomplete(line: &[u8]) -> String {
    format!("expected a path and a label, and found {}", excerpt(line))
}

fn whole_number(label: &[u8], line: &[u8]) -> Result<i64, String> {
    names::parse_label(fields::bare(label)).ok_or_else(|| {
        format!("the label {} in {} is not a whole number", excerpt(label), excerpt(line))
    })
}

impl Dataset for List {
    fn len(&self) -> u64 {
        self.labels.len() as u64
    }

    /// Of the paths as the list has them, so that it may move with its pictures.
    fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    fn path_of(&self, place: u64) -> Option<PathBuf> {
        Some(self.path(place))
    }

    fn name(&self, place: u64) -> String {
        let line = self.lines[place as usize];
        format!("{} ({}, line {line})", self.path(place).display(), self.file.display())
    }

    fn read(&self, place: u64) -> Result<(Cow<'_, [u8]>, i64), Unread> {
        Ok((dataset::read_file(&self.path(place))?.into(), self.labels[place as usize]))
    }
}
