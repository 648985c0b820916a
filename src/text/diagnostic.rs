//! Collects a file's errors, several to a run.

use std::cell::RefCell;

use super::{At, SourceFile, locate::Locator, render};
use crate::{Error, Result, suggest};

/// How many errors are shown. Later ones are only counted, and cost nothing to describe.
const SHOWN: usize = 20;

/// One error, with the places that it concerns.
pub(crate) struct Diagnostic<'a> {
    title: String,
    /// The first is the place at fault.
    labels: Vec<(At<'a>, String)>,
    help: Option<String>,
    log: Option<String>,
}

impl<'a> Diagnostic<'a> {
    pub fn new(at: At<'a>, title: impl Into<String>) -> Self {
        Self { title: title.into(), labels: vec![(at, String::new())], help: None, log: None }
    }

    /// An unknown name, with the likeliest of `known` as help.
    pub fn unknown<'k>(
        at: At<'a>,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) -> Self {
        let help = suggest::closest(name, known).map(|found| format!("did you mean `{found}`?"));
        Self { help, ..Self::new(at, format!("unknown {what} `{name}`")) }
    }

    /// A second definition of `name`.
    pub fn duplicate(at: At<'a>, what: &str, name: &str, first: At<'a>) -> Self {
        Self::new(at, format!("two {what} are named `{name}`")).also(first, "the first is here")
    }

    /// Words under the place at fault.
    pub fn label(mut self, text: impl Into<String>) -> Self {
        self.labels[0].1 = text.into();
        self
    }

    /// Another place that explains this error.
    pub fn also(mut self, at: At<'a>, text: impl Into<String>) -> Self {
        self.labels.push((at, text.into()));
        self
    }

    /// Advice, unless there is some already.
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help.get_or_insert(text.into());
        self
    }

    /// Another tool's output.
    pub fn log(mut self, text: String) -> Self {
        self.log = Some(text);
        self
    }
}

/// The errors of one file.
pub(crate) struct Diagnostics<'a> {
    file: SourceFile<'a>,
    found: RefCell<Found>,
}

#[derive(Default)]
struct Found {
    locator: Locator,
    /// Each error's offset in the file, and its text.
    shown: Vec<(usize, String)>,
    count: usize,
}

impl<'a> Diagnostics<'a> {
    pub fn new(file: SourceFile<'a>) -> Self {
        Self { file, found: RefCell::default() }
    }

    pub fn report<'d>(&self, describe: impl FnOnce() -> Diagnostic<'d>) {
        let found = &mut *self.found.borrow_mut();
        found.count += 1;
        if found.count <= SHOWN {
            let Diagnostic { title, labels, help, log } = describe();
            let labels: Vec<_> = (labels.into_iter())
                .map(|(at, text)| (found.locator.find(self.file.text, at), text))
                .collect();
            let text = render::error(self.file, &title, &labels, help.as_deref(), log.as_deref());
            found.shown.push((labels[0].0.start, text));
        }
    }

    /// Reports an error, for a function that then has no value to give.
    pub fn refuse<'d, T>(&self, describe: impl FnOnce() -> Diagnostic<'d>) -> Option<T> {
        self.report(describe);
        None
    }

    /// Fails with every error so far, in the file's order.
    pub fn finish(&self) -> Result<()> {
        let Found { mut shown, count, .. } = self.found.take();
        if count == 0 {
            return Ok(());
        }
        shown.sort_by_key(|&(offset, _)| offset);
        let mut parts: Vec<String> = shown.into_iter().map(|(_, text)| text).collect();
        if count > 1 {
            let hidden = if count > SHOWN { format!("; {SHOWN} are shown") } else { String::new() };
            parts.push(format!("error: {} has {count} errors{hidden}", self.file.label));
        }
        Err(Error::new(self.file.kind, parts.join("\n\n")))
    }
}
