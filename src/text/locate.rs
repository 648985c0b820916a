//! Finds a value's place in a file by parsing again, so that a good file pays nothing for spans.

use std::{fmt, ops::Range};

use foldhash::HashMap;
use ron::value::RawValue;
use serde::{
    Deserializer,
    de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::Text;

#[derive(Clone, Copy)]
enum Key<'a> {
    Field(&'a str),
    Item(usize),
}

/// The way from the top of a file to a value, such as `nodes[3].inputs[0]`.
#[derive(Clone, Copy)]
pub(crate) struct At<'a> {
    keys: [Key<'a>; 6],
    depth: usize,
}

impl<'a> At<'a> {
    /// A top-level field.
    pub fn top(name: &'a str) -> Self {
        Self { keys: [Key::Field(name); 6], depth: 1 }
    }

    pub fn field(self, name: &'a str) -> Self {
        self.then(Key::Field(name))
    }

    pub fn item(self, position: usize) -> Self {
        self.then(Key::Item(position))
    }

    fn then(mut self, key: Key<'a>) -> Self {
        if let Some(slot) = self.keys.get_mut(self.depth) {
            *slot = key;
            self.depth += 1;
        }
        self
    }
}

struct Child {
    field: Option<String>,
    span: Range<usize>,
}

/// Remembers the parts of each value that it has entered.
#[derive(Default)]
pub(super) struct Locator(HashMap<Range<usize>, Vec<Child>>);

impl Locator {
    /// The span of the value at `at`. Where the file leaves that out, it is the name of the nearest
    /// enclosing value, or failing that the value itself.
    pub fn find(&mut self, text: &str, at: At) -> Range<usize> {
        let mut span = 0..text.len();
        for key in &at.keys[..at.depth] {
            let parts = self.0.entry(span.clone()).or_insert_with(|| children(text, span.clone()));
            let field = |name| parts.iter().find(|part| part.field.as_deref() == Some(name));
            let found = match *key {
                Key::Field(name) => field(name),
                Key::Item(position) => parts.get(position),
            };
            match found {
                Some(part) => span = part.span.clone(),
                None => return field("name").map_or(span, |name| name.span.clone()),
            }
        }
        span
    }
}

fn children(text: &str, span: Range<usize>) -> Vec<Child> {
    let mut found = Vec::new();
    let mut note = |field: Option<&str>, value: &str| {
        let start = value.as_ptr().addr() - text.as_ptr().addr();
        found.push(Child { field: field.map(str::to_owned), span: start..start + value.len() });
    };
    walk(&text[span], &mut |_| true, &mut note);
    found
}

/// The `version` of a file that may fail to parse after it.
pub(super) fn version(text: &str) -> Option<u64> {
    let version = std::cell::Cell::new(None);
    walk(text, &mut |_| version.get().is_none(), &mut |field, value| {
        if field == Some("version") {
            version.set(ron::from_str(value).ok());
        }
    });
    version.get()
}

/// Whether a field that only plans have comes before any that only graphs have.
pub(super) fn has_plan_fields(text: &str) -> bool {
    let mut is_plan = false;
    let mut go_on = |field: &str| {
        is_plan = matches!(field, "policy" | "tensors" | "steps");
        !is_plan && !matches!(field, "inputs" | "constants" | "nodes")
    };
    walk(text, &mut go_on, &mut |_, _| ());
    is_plan
}

/// Shows `visit` each part of the list or record in `text`, until a fault or until `go_on` refuses.
fn walk<'a>(
    text: &'a str,
    go_on: &mut dyn FnMut(&str) -> bool,
    visit: &mut dyn FnMut(Option<&str>, &'a str),
) {
    if let Ok(mut parser) = ron::Deserializer::from_str_with_options(text, &super::options()) {
        // What was seen before an error is all that callers want.
        let _ = parser.deserialize_any(Walk { go_on, visit });
    }
}

struct Walk<'w, 'a> {
    go_on: &'w mut dyn FnMut(&str) -> bool,
    visit: &'w mut dyn FnMut(Option<&str>, &'a str),
}

/// A raw value without the comments before it.
fn bare(value: &RawValue) -> &str {
    let text = value.get_ron();
    ron::Deserializer::from_str(text).map_or(text, |parser| parser.remainder()).trim_end()
}

impl<'a> Visitor<'a> for Walk<'_, 'a> {
    type Value = IgnoredAny;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a record")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<IgnoredAny, A::Error> {
        while let Some(value) = items.next_element()? {
            (self.visit)(None, bare(value));
        }
        Ok(IgnoredAny)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<IgnoredAny, A::Error> {
        while let Some(field) = entries.next_key::<Text>()? {
            if !(self.go_on)(&field) {
                return Err(de::Error::custom("stopped"));
            }
            (self.visit)(Some(&field), bare(entries.next_value()?));
        }
        Ok(IgnoredAny)
    }
}
