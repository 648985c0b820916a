//! The graph, or one use of a block, as its rows see it. It gives their names and paths in full.

use std::path::Path;

use super::{
    aliases::Name,
    fault::Outcome,
    mentions::{rename, rename_single},
    reader::{read, read_with_default},
    scope::Scope,
    term::{Form, Term},
};
use crate::{
    graph::syntax::{ConstantRow, NodeRow, StateRow, WeightRow},
    program::Backend,
    text::{Site, Span},
};

/// In a block, the name of its use.
pub(super) const SELF: &str = "self";

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub scope: &'a Scope<'a>,
    /// What goes before its names, such as `layer.7.`.
    pub prefix: &'a str,
    /// What [`SELF`] means, such as `layer.7`.
    pub name: &'a str,
    /// From the graph's folder to that of the rows' file.
    pub folder: &'a Path,
    /// For nodes that state none.
    pub backend: Option<Backend>,
    pub priority: Option<i32>,
    /// The condition under which its nodes run, by its full name.
    pub when: Option<&'a str>,
    /// A position in `Sources::uses`; `None` for the graph.
    pub within: Option<usize>,
}

impl Frame<'_> {
    pub fn site(&self, span: Span) -> Site {
        Site { span, within: self.within }
    }

    pub fn full_name(&self, name: &str) -> Outcome<String> {
        // An empty name stays so, to be refused with the graph's own.
        if self.within.is_none() || name.is_empty() {
            return Ok(name.to_owned());
        }
        let (start, rest) = match name.strip_prefix(SELF) {
            Some(rest) if rest.is_empty() || rest.starts_with('.') => (self.name, rest),
            _ => (self.prefix, name),
        };
        self.scope.budget.spend_bytes(start.len() as u64)?;
        Ok(format!("{start}{rest}"))
    }

    /// The names in a field that is a list of them, or is left out.
    pub fn names(&self, record: &Term, field: &str) -> Outcome<Vec<Name>> {
        let name = |term: &Term| {
            let text = self.full_name(&read::<String>(term, self.scope)?)?;
            Ok(Name { text, site: self.site(term.span) })
        };
        record.list(field)?.iter().map(name).collect()
    }

    fn full_path(&self, path: &str) -> Outcome<String> {
        self.scope.budget.spend_bytes(self.folder.as_os_str().len() as u64)?;
        Ok(self.folder.join(path).to_string_lossy().into_owned())
    }

    pub fn constant(&self, term: &Term) -> Outcome<ConstantRow<'static>> {
        let mut row: ConstantRow = read(term, self.scope)?;
        rename([&mut row.name], &|name| self.full_name(name))?;
        rename(&mut row.file, &|path| self.full_path(path))?;
        Ok(row)
    }

    pub fn weight(&self, term: &Term) -> Outcome<WeightRow<'static>> {
        let mut row: WeightRow = read(term, self.scope)?;
        rename([&mut row.name], &|name| self.full_name(name))?;
        Ok(row)
    }

    pub fn state(&self, term: &Term) -> Outcome<StateRow<'static>> {
        let mut row: StateRow = read(term, self.scope)?;
        rename([&mut row.name, &mut row.next], &|name| self.full_name(name))?;
        Ok(row)
    }

    pub fn node(&self, term: &Term) -> Outcome<NodeRow<'static>> {
        let word = |backend| Term { span: term.span, form: Form::Word(format!("{backend:?}")) };
        let backend = self.backend.map(word);
        let default = backend.as_ref().map(|backend| ("backend", backend));
        let mut row: NodeRow = read_with_default(term, default, self.scope)?;
        row.priority = row.priority.or(self.priority);
        let full_name = |name: &str| self.full_name(name);
        rename([&mut row.name], &full_name)?;
        rename(row.inputs.iter_mut().chain(&mut row.after), &full_name)?;
        rename(row.outputs.iter_mut().map(|output| &mut output.name), &full_name)?;
        rename_single(&mut row, &full_name)?;
        if let Some(kernel) = row.kernel.as_deref_mut() {
            let paths = kernel.include.iter_mut().chain([&mut kernel.file]);
            rename(paths, &|path| self.full_path(path))?;
        }
        Ok(row)
    }
}
