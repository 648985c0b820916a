//! Finds the cause of a syntax error where the parser sees only its effect.
//!
//! In `(scalar: 0,5)` the parser asks for a field's name at `5`, and after a forgotten `)` it
//! stumbles a line later. So a file that has failed is read again as bare tokens, to look for
//! brackets and quotes that do not pair, and for habits from other formats at the place of failure.

use std::ops::Range;

/// A mistake, in the words of a diagnostic.
pub(super) struct Slip {
    pub title: String,
    pub span: Range<usize>,
    pub help: String,
}

impl Slip {
    fn new(title: impl Into<String>, span: Range<usize>, help: impl Into<String>) -> Self {
        Self { title: title.into(), span, help: help.into() }
    }
}

/// The slip that made the parser stop at the offset `stop`, if it is a known one.
pub(super) fn find(text: &str, stop: usize) -> Option<Slip> {
    (open_quote(text, stop)).or_else(|| habit(text, stop)).or_else(|| unpaired_bracket(text, stop))
}

/// What to write for a word of Python, JSON or C.
pub(crate) fn foreign_word(word: &str) -> Option<&'static str> {
    match word {
        "True" | "TRUE" | "False" | "FALSE" => Some("write `true` or `false`, in lower case"),
        "null" | "NULL" | "nil" => Some("leave the field out to get its default"),
        _ => None,
    }
}

/// Each string, word, number or other character, and its offset. Comments are left out.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n']);
            let (start, token) = (text.len() - rest.len(), &rest[..token_length(rest)?]);
            rest = &rest[token.len()..];
            if !token.starts_with("//") && !token.starts_with("/*") {
                return Some((start, token));
            }
        }
    })
}

fn token_length(rest: &str) -> Option<usize> {
    let first = rest.chars().next()?;
    let through =
        |start: usize, end: &str| rest[start..].find(end).map(|at| start + at + end.len());
    let hashes = rest.strip_prefix('r').map(|raw| raw.bytes().take_while(|&it| it == b'#').count());
    let in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.');
    let length = match hashes {
        Some(hashes) if rest[1 + hashes..].starts_with('"') => {
            through(2 + hashes, &format!("\"{}", "#".repeat(hashes)))
        }
        _ if first == '"' => string_length(rest),
        _ if rest.starts_with("//") => through(2, "\n"),
        _ if rest.starts_with("/*") => through(2, "*/"),
        _ if in_word(first) => rest.find(|letter| !in_word(letter)),
        _ => Some(first.len_utf8()),
    };
    Some(length.unwrap_or(rest.len()))
}

/// With both quotes. `None` if it never ends.
fn string_length(rest: &str) -> Option<usize> {
    let mut bytes = rest.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => return Some(at + 1),
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    None
}

/// After a forgotten quote, the last quote of that line opens a string that runs past its end.
fn open_quote(text: &str, stop: usize) -> Option<Slip> {
    let strings = || tokens(text).filter(|(_, token)| token.starts_with('"'));
    let (_, last) = strings().last()?;
    let (start, string) = strings().find(|(_, string)| string.contains('\n'))?;
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[line_start..start + string.find('\n')?].trim_end();
    let has_other_quotes = line.contains(['#', '\u{201c}', '\u{201d}']);
    if string_length(last).is_some() || stop < line_start || has_other_quotes {
        return None;
    }
    let help = if line.contains("\\\"") { BACKSLASH } else { "each `\"` needs its partner" };
    let span = line_start + line.len() - line.trim_start().len()..line_start + line.len();
    Some(Slip::new("a quote is left open on this line", span, help))
}

pub(super) const BACKSLASH: &str =
    "a backslash starts an escape; in a path write `/`, which Windows takes too, or `\\\\`";

/// Looks at the token at which the parser stopped, and at the one before it.
fn habit(text: &str, stop: usize) -> Option<Slip> {
    let (mut open, mut before) = (Vec::new(), [(0, ""); 3]);
    let mut found = None;
    for (start, token) in tokens(text).take_while(|&(start, _)| start <= stop) {
        let here = foreign_token(text, start, token, before.map(|(_, token)| token));
        found =
            here.or(found.filter(|slip: &Slip| slip.span.end >= before[2].0 + before[2].1.len()));
        match token {
            "(" | "[" | "{" => open.push((start, token)),
            ")" | "]" | "}" if start < stop => _ = open.pop(),
            _ => {}
        }
        before = [before[1], before[2], (start, token)];
    }
    // The parser names what it wanted in place of a brace, but not what is wrong after one.
    let brace = open.iter().rfind(|&&(start, token)| token == "{" && start < stop);
    found.or(brace.map(|&(start, _)| {
        let help = "a record is written in parentheses, as in `(scalar: 0.5)`";
        Slip::new("braces cannot stand here", start..start + 1, help)
    }))
}

fn foreign_token(text: &str, start: usize, token: &str, before: [&str; 3]) -> Option<Slip> {
    let (span, rest) = (start..start + token.len(), &text[start..]);
    let is_number = |token: &str| token.starts_with(|first: char| first.is_ascii_digit());
    let unit = token.trim_start_matches(|it: char| it.is_ascii_digit() || matches!(it, '.' | '_'));
    Some(match before {
        _ if token == "#" && !rest.starts_with("#![") => {
            Slip::new("`#` does not start a comment", span, "comments start with `//`")
        }
        _ if rest.starts_with("<<<<<<<") => {
            Slip::new("a merge left its conflict here", start..start + 7, "keep one of its sides")
        }
        _ if token == ";" => Slip::new("unexpected `;`", span, "fields and items end in `,`"),
        [":" | "-", whole, ","] if is_number(whole) && is_number(token) => {
            let comma = text[..start].strip_suffix(',')?;
            let sign = comma.strip_suffix(whole)?;
            let field = sign.strip_suffix('-').unwrap_or(sign);
            // In a list, the comma is in its place.
            field.trim_end().ends_with(':').then(|| comma_in_value(text, field.len()))??
        }
        _ if token.starts_with("0x") => return None,
        _ if is_number(token) && unit.len() > 1 && unit.chars().all(char::is_alphabetic) => {
            // Without `ms` or `MB`, the same digits would mean another amount.
            let help = match unit {
                "us" | "µs" | "μs" => format!("leave `{unit}` out"),
                _ => "write the bare number, converted to the field's own unit".to_owned(),
            };
            Slip::new("a number cannot have a unit", span, help)
        }
        _ => Slip::new(format!("`{token}` is not a value"), span, foreign_word(token)?),
    })
}

/// For a field's value such as `0,5`, at `start`. Only its author knows which reading is meant.
fn comma_in_value(text: &str, start: usize) -> Option<Slip> {
    let mut parts = Vec::new();
    for piece in text[start..].split(',') {
        let in_number = |it: char| it.is_alphanumeric() || matches!(it, '.' | '-' | '+');
        let part = &piece[..piece.find(|it| !in_number(it)).unwrap_or(piece.len())];
        if !part.parse().is_ok_and(f64::is_finite) {
            break;
        }
        parts.push(part);
        if part.len() < piece.len() {
            break;
        }
    }
    let [first, later @ ..] = &parts[..] else { return None };
    let is_one_number = |joined: &str| joined.parse::<f64>().is_ok();
    let is_thousands = |part: &&str| part.split('.').next().is_some_and(|whole| whole.len() == 3);
    let mut readings = Vec::new();
    if is_one_number(&parts.join(".")) {
        readings.push(format!("`{}` with a decimal point", parts.join(".")));
    }
    let leads_thousands =
        first.trim_start_matches('-').parse().is_ok_and(|it: u16| (1..1000).contains(&it));
    if leads_thousands && later.iter().all(is_thousands) && is_one_number(&parts.concat()) {
        readings.push(format!("`{}` without commas", parts.concat()));
    }
    readings.push(format!("`[{}]` for a list", parts.join(", ")));
    let (span, help) = (start..start + parts.join(",").len(), readings.join(", or "));
    (!later.is_empty())
        .then(|| Slip::new("a comma ends a field's value", span, format!("write {help}")))
}

/// The first closing bracket that does not match, if the parser stopped within that pair.
fn unpaired_bracket(text: &str, stop: usize) -> Option<Slip> {
    let (mut open, mut mismatch, mut balance) = (Vec::new(), None, 0_isize);
    for (start, token) in tokens(text) {
        match token {
            "(" | "[" => {
                balance += 1;
                open.push((start, token, if token == "(" { ")" } else { "]" }));
            }
            ")" | "]" => {
                balance -= 1;
                let partner = open.pop();
                if mismatch.is_none() && partner.is_none_or(|(_, _, closer)| closer != token) {
                    mismatch = Some((partner, start, token));
                }
            }
            _ => {}
        }
    }
    let (partner, end, found) = mismatch?;
    if stop > end + 1 || partner.is_some_and(|(start, ..)| stop <= start) {
        return None;
    }
    match partner {
        Some((start, opener, closer)) if balance >= 0 => {
            let line = super::render::line_number(&text[..end]);
            let help = format!("a `{closer}` is missing before the `{found}` on line {line}");
            Some(Slip::new(format!("this `{opener}` is still open"), start..start + 1, help))
        }
        // With its opening bracket forgotten, the parser's own place is the better one.
        _ if stop < end => None,
        _ => {
            let help = "remove it, or add the bracket that it should close";
            Some(Slip::new(format!("this `{found}` closes nothing"), end..end + 1, help))
        }
    }
}
