//! What the RON formats share: RON settings, versions and diagnostics.

mod diagnostic;
mod locate;
mod render;
mod slips;
mod sources;
mod syntax_error;

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use ron::{Options, extensions::Extensions, ser::PrettyConfig};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, SeqAccess, Visitor},
};

pub(crate) use diagnostic::{Diagnostic, Diagnostics};
pub(crate) use locate::{At, has_field, parts, without_comments_before};
pub(crate) use render::shorten;
pub(crate) use slips::foreign_word;
pub(crate) use sources::{Site, Sources, Span, UseSite};
pub(crate) use syntax_error::choices;

use crate::{Error, ErrorKind, Result, limits};

/// The newest version of graphs and plans, and the one that is written.
pub(crate) const VERSION: u32 = 1;

/// The text of a graph, plan, profile or checkpoint.
#[derive(Clone, Copy)]
pub(crate) struct SourceFile<'a> {
    /// What messages call it.
    pub label: &'a str,
    pub text: &'a str,
    /// The kind of its errors.
    pub kind: ErrorKind,
}

impl<'a> SourceFile<'a> {
    pub fn new(label: &'a str, text: &'a str, kind: ErrorKind) -> Self {
        Self { label, text: text.strip_prefix('\u{feff}').unwrap_or(text), kind }
    }

    /// Parses the whole text. Whatever else is wrong with it, a newer file says that it is newer.
    pub fn parse<T: Deserialize<'a>>(self, newest: u32, version_of: fn(&T) -> u32) -> Result<T> {
        let parsed = self.parse_any_version();
        let version = match &parsed {
            Ok(value) => Some(version_of(value).into()),
            Err(_) => locate::version(self.text),
        };
        match version {
            Some(0) => {
                let message = format!("{} has version 0, but versions start at 1", self.label);
                Err(Error::new(self.kind, message))
            }
            Some(version) if version > u64::from(newest) => {
                let message = format!(
                    "{} has format version {version}, which is newer than this release reads \
                     (version {newest}); upgrade streamplan",
                    self.label
                );
                Err(Error::new(ErrorKind::Version, message))
            }
            _ => parsed,
        }
    }

    fn parse_any_version<T: Deserialize<'a>>(self) -> Result<T> {
        options().from_str(self.text).map_err(|error| syntax_error::explain(self, &error))
    }

    /// The line on which `part`, a slice of the text, starts.
    pub fn line_of(self, part: &str) -> Option<usize> {
        let offset = part.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        Some(render::line_number(self.text.get(..offset)?))
    }
}

/// Whether `text` is a plan and not a graph, going by its start.
pub(crate) fn is_plan(text: &str) -> bool {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match ron::Deserializer::from_str(text).map(|parser| parser.remainder()) {
        Ok(start) if start.starts_with('(') => locate::has_plan_fields(text),
        Ok(start) => start.starts_with("Plan"),
        Err(_) => false,
    }
}

fn options() -> Options {
    // The parser counts each bracket twice: once for itself and once for its item.
    Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME)
        .with_recursion_limit(2 * limits::NESTING)
}

/// Writes a file with one line for each item of its top-level lists.
pub(crate) fn write(name: &str, file: &impl Serialize) -> Result<String, ron::Error> {
    let layout = PrettyConfig::new().depth_limit(2).new_line("\n").escape_strings(false);
    let mut text = name.to_owned();
    options().to_writer_pretty(&mut text, file, layout)?;
    text.push('\n');
    Ok(text)
}

/// Text in a file, borrowed from it unless it has escapes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

/// Reads a list, and stops as soon as it passes `LIMIT`. For `#[serde(deserialize_with)]`.
pub(crate) fn at_most<'de, const LIMIT: usize, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    struct Bounded<T>(usize, PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let mut list = Vec::new();
            while let Some(item) = items.next_element()? {
                if list.len() == self.0 {
                    let message = format!("this list is longer than the limit of {}", self.0);
                    return Err(de::Error::custom(message));
                }
                list.push(item);
            }
            list.shrink_to_fit();
            Ok(list)
        }
    }

    input.deserialize_seq(Bounded(LIMIT, PhantomData))
}

/// For `#[serde(skip_serializing_if)]`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
