//! How names, times and lists are written for people.

use std::{borrow::Cow, fmt};

use crate::program::{AliasKind, Place, Program, Step, StreamId, TensorId};

/// A name among other words: bare, or quoted where it could be mistaken for them.
#[derive(Clone, Copy)]
pub(super) struct Name<'a>(pub &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |letter: char| letter.is_alphanumeric() || "_.-/".contains(letter);
        if !self.0.is_empty() && self.0.chars().all(is_plain) {
            f.write_str(self.0)
        } else {
            write!(f, "\"{}\"", visible(&self.0.replace('\\', "\\\\").replace('"', "\\\"")))
        }
    }
}

/// Spells out the characters that would break a line, turn the text after them around, or that
/// XML forbids.
pub(super) fn visible(text: &str) -> Cow<'_, str> {
    let is_hidden = |letter: char| {
        letter.is_control()
            || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            || matches!(letter, '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut shown = String::new();
    for letter in text.chars() {
        if is_hidden(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown.into()
}

/// At most `letters` characters. The middle goes, since names differ most at their ends.
pub(super) fn clip(text: &str, letters: usize) -> Cow<'_, str> {
    let count = text.chars().count();
    if count <= letters {
        return text.into();
    }
    let (head, tail) = ((letters - 1) / 2, letters / 2);
    text.chars().take(head).chain(['…']).chain(text.chars().skip(count - tail)).collect()
}

/// Microseconds, shown in a unit that suits them.
pub(super) struct Time(pub f64);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            us if us > 0.0 && us < 0.05 => write!(f, "{us:.1e} us"),
            us if us < 1e4 => write!(f, "{us:.1} us"),
            us if us < 1e7 => write!(f, "{:.2} ms", us / 1e3),
            us => write!(f, "{:.2} s", us / 1e6),
        }
    }
}

/// What a tensor that no step writes is, after its name: `F32[4] in device, key w`.
pub(super) fn given(program: &Program, id: TensorId) -> String {
    let tensor = &program[id];
    let more = match &tensor.place {
        Place::Weight(key) if *key != tensor.name => format!(", key {}", Name(key)),
        Place::State { next, .. } => format!(", next {}", Name(&program[*next].name)),
        _ => String::new(),
    };
    format!("{} in {}{more}", tensor.ty, tensor.memory.name())
}

/// Whose bytes a tensor has, if it is an alias: `viewing a+64`, `over a` or `into state total`.
pub(super) fn alias(program: &Program, id: TensorId) -> Option<String> {
    let alias = program.alias(id)?;
    let of = Name(&program[alias.of].name);
    Some(match alias.kind {
        AliasKind::View(0) => format!("viewing {of}"),
        AliasKind::View(offset) => format!("viewing {of}+{offset}"),
        AliasKind::Overwrites => format!("over {of}"),
        AliasKind::Replaces => format!("into state {of}"),
    })
}

/// What a skipped step's outputs equal: `x, 0`. Empty without a condition.
pub(super) fn otherwise(program: &Program, step: &Step) -> String {
    let name = |id: TensorId| Name(&program[id].name).to_string();
    list(step.otherwise().map(|tensor| tensor.map_or("0".to_owned(), name)))
}

/// Whether, how soon and where a step must run: `when full`, `otherwise x`, `priority 2`.
pub(super) fn demands(program: &Program, step: &Step) -> Vec<String> {
    let mut demands = Vec::new();
    if let Some(when) = step.when() {
        demands.push(format!("when {}", Name(&program[when].name)));
        if !step.outputs.is_empty() {
            demands.push(format!("otherwise {}", otherwise(program, step)));
        }
    }
    if step.priority() != 0 {
        demands.push(format!("priority {}", step.priority()));
    }
    if step.pinned.is_some() {
        demands.push(format!("pinned to {}", lane(step.pinned)));
    }
    demands
}

/// `stream 2` or `the host`.
pub(super) fn lane(stream: Option<StreamId>) -> String {
    stream.map_or_else(|| "the host".to_owned(), |stream| format!("stream {}", stream.0))
}

/// The items, with commas between them.
pub(super) fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The first few items, and how many more there are.
pub(super) fn short_list(
    items: impl IntoIterator<Item = impl fmt::Display, IntoIter: ExactSizeIterator>,
) -> String {
    const SHOWN: usize = 6;
    let mut items = items.into_iter();
    let first = list(items.by_ref().take(SHOWN));
    match items.len() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
