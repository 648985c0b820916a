//! Turns the RON parser's errors into diagnostics.

use std::ops::Range;

use ron::error::{Error as Code, Position, SpannedError};

use super::{
    SourceFile,
    render::{self, Label},
    slips::{self, Slip},
};
use crate::{Error, ErrorKind, limits, suggest};

pub(super) fn explain(file: SourceFile, error: &SpannedError) -> Error {
    let span = span(file.text, error);
    let rest = &file.text[span.start..];
    if file.text.trim().is_empty() {
        return Error::new(file.kind, format!("{} is empty", file.label));
    }
    // A `//` comment runs to the next LF, so here it has swallowed the rest of the file.
    if file.text.contains('\r') && !file.text.trim_end().contains('\n') && file.text.contains("//")
    {
        let message =
            format!("the lines of {} end in a bare CR; save it with LF or CRLF", file.label);
        return Error::new(file.kind, message);
    }
    if let Some(Slip { title, span, help }) = slip(file.text, error, &span) {
        let label = Label { file, span, text: String::new() };
        return Error::new(file.kind, render::error(&title, &[label], Some(&help), None));
    }
    let advice = |text: &str| Some(text.to_owned());
    let (title, help) = match &error.code {
        Code::NoSuchStructField { expected, found, .. } => {
            (format!("unknown field `{found}`"), Some(choices(found, expected)))
        }
        Code::NoSuchEnumVariant { expected, found, outer } => {
            let what = outer.as_deref().map_or("value".to_owned(), str::to_lowercase);
            (format!("unknown {what} `{found}`"), Some(choices(found, expected)))
        }
        Code::MissingStructField { field, .. } => (format!("missing field `{field}`"), None),
        Code::DuplicateStructField { field, .. } => (format!("`{field}` is given twice"), None),
        Code::ExceededRecursionLimit => {
            (format!("brackets nest deeper than the limit of {}", limits::NESTING), None)
        }
        Code::ExpectedDifferentStructName { expected: "Graph", found } if found == "Plan" => {
            ("this is a plan, not a graph".to_owned(), advice("a plan is compiled already"))
        }
        Code::ExpectedDifferentStructName { expected: "Plan", found } if found == "Graph" => {
            ("this is a graph, not a plan".to_owned(), advice("compile it first"))
        }
        Code::ExpectedDifferentStructName { expected, found } => {
            (format!("expected `{expected}(` or `(`, found `{found}`"), None)
        }
        Code::InvalidEscape(_) => ("unknown escape".to_owned(), advice(slips::BACKSLASH)),
        _ if rest.trim().is_empty() => {
            ("the file ends too early".to_owned(), advice("a bracket or a quote is still open"))
        }
        Code::ExpectedNamedStructLike(_) if rest.starts_with('"') => {
            ("expected a record".to_owned(), advice("write it as `(name: \"a\", ..)`"))
        }
        Code::ExpectedArray if rest.starts_with('(') => {
            ("expected a list".to_owned(), advice("a list is written with `[` and `]`"))
        }
        Code::ExpectedArray => {
            ("expected a list".to_owned(), advice("even one item needs `[` and `]` around it"))
        }
        Code::ExpectedNamedStructLike(name) => {
            (format!("expected `{name}(` or `(`"), mistyped(rest).map(str::to_owned))
        }
        Code::ExpectedIdentifier if rest.starts_with('"') => (
            "expected a name without quotes".to_owned(),
            advice("fields, backends, devices and element types are bare, as in `backend: Gpu`"),
        ),
        Code::ExpectedString => {
            ("expected text in double quotes".to_owned(), mistyped(rest).map(str::to_owned))
        }
        code => {
            let mut title = code.to_string();
            if let Some(first) = title.get_mut(..1) {
                first.make_ascii_lowercase();
            }
            (title, mistyped(rest).map(str::to_owned))
        }
    };
    let past_limit = error.code == Code::ExceededRecursionLimit || title.contains("the limit of");
    let message =
        render::error(&title, &[Label { file, span, text: String::new() }], help.as_deref(), None);
    Error::new(if past_limit { ErrorKind::Limit } else { file.kind }, message)
}

/// The cause of an error that may be only the effect of one.
fn slip(text: &str, error: &SpannedError, span: &Range<usize>) -> Option<Slip> {
    match &error.code {
        Code::NoSuchStructField { .. }
        | Code::NoSuchEnumVariant { .. }
        | Code::DuplicateStructField { .. }
        | Code::ExceededRecursionLimit
        | Code::InvalidEscape(_) => None,
        Code::Message(message) if message.contains("the limit of") => None,
        _ => slips::find(text, span.start),
    }
}

/// Advice for a name that is not among those `expected`.
pub(crate) fn choices(found: &str, expected: &[&str]) -> String {
    match suggest::closest(found, expected.iter().copied()) {
        Some(close) => format!("did you mean `{close}`?"),
        None => format!("expected one of `{}`", expected.join("`, `")),
    }
}

/// Advice for text that starts as habits from other formats, or word processors, leave it.
fn mistyped(rest: &str) -> Option<&'static str> {
    Some(match rest.chars().next()? {
        '\'' | '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => "use plain double quotes",
        '{' => "this file is RON: records are written `(name: \"a\")`",
        '=' => "a field is written `name: value`",
        '\u{1b}' => "this is a terminal's colour code; save the file without colours",
        '\u{a0}' => "this is a no-break space; use an ordinary one",
        _ => return None,
    })
}

/// The token that the parser last read, or else the character at which it stopped.
fn span(text: &str, error: &SpannedError) -> Range<usize> {
    let offset = |position: Position| {
        let line: usize = text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
        line + text[line..].chars().take(position.col - 1).map(char::len_utf8).sum::<usize>()
    };
    let end = offset(error.span.end);
    let start = offset(error.span.start).min(end);
    let expects_more =
        matches!(error.code, Code::ExpectedString | Code::ExpectedIdentifier | Code::ExpectedComma);
    if expects_more || text[start..end].trim().is_empty() {
        // At the very end there is no line to show, so step back to the last one.
        let end = if end == text.len() { text.trim_end().len() } else { end };
        return end..end + text[end..].chars().next().map_or(0, char::len_utf8);
    }
    // The parser reads a number or a word in pieces, and remembers only the last.
    let in_token = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.');
    let is_word = text[start..end].starts_with(in_token);
    if is_word { text[..start].trim_end_matches(in_token).len()..end } else { start..end }
}
