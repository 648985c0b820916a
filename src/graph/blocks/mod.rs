//! Expands parameters and blocks into a plain graph's rows. `docs/blocks.md` describes them.
//!
//! 1. Each file becomes a tree of terms (`imports`, `term`), and its blocks are listed (`library`).
//! 2. The uses are measured against the limits, before a row is made (`uses`, `budget`).
//! 3. Rows are read with their parameters filled in (`reader`), and a block's get its use's name
//!    before theirs (`expander`, `frame`). So `x` in a block becomes `layer.7.x`. They also get its
//!    `when` (`conditions`, `skipped`).
//! 4. If `x` is the block's input, that name is an alias. Aliases are replaced last (`link`,
//!    `after`, `outputs`), so that rows may stand in any order.
//!
//! Later passes see only the rows, and `Sources` leads their errors back to the files.

mod after;
mod aliases;
mod arithmetic;
mod budget;
mod conditions;
mod expander;
mod fault;
mod frame;
mod imports;
mod library;
mod link;
mod mentions;
mod outputs;
mod parameters;
mod reader;
mod scope;
mod skipped;
mod term;
#[cfg(test)]
mod tests;
mod uses;
mod wiring;

use std::path::{Path, PathBuf};

use self::{
    aliases::Aliases, budget::Budget, expander::Expander, fault::Outcome, frame::Frame,
    imports::File, library::Library, link::Linker, scope::Scope, uses::Context,
};
use super::{options::LoadOptions, syntax::GraphFile};
use crate::{
    Result, suggest,
    text::{self, SourceFile, Sources},
};

/// A graph's plain rows.
pub(super) struct Expanded<'a> {
    pub syntax: GraphFile<'a>,
    pub sources: Sources,
    pub imports: Vec<PathBuf>,
}

/// Whether a graph has a field that calls for expansion, or a misspelling of one. No graph of the
/// first release has, so braces in those stay what they were.
pub(super) fn are_declared(text: &str) -> bool {
    let fields = ["parameters", "imports", "backend", "blocks"];
    let meant = |field: &str| suggest::closest(field, imports::FILE_FIELDS);
    text::has_field(text, |field| meant(field).is_some_and(|meant| fields.contains(&meant)))
}

/// A syntax error may hide such a field, and correct rows before it would then be blamed.
pub(super) fn refuse_hiding_syntax_error(file: SourceFile) -> Result<()> {
    let may_have_one = ["parameters", "imports", "blocks"].iter().any(|it| file.text.contains(it));
    if may_have_one { imports::check_syntax(file) } else { Ok(()) }
}

pub(super) fn expand(
    file: SourceFile,
    path: Option<&Path>,
    options: &LoadOptions,
) -> Result<Expanded<'static>> {
    let mut sources = Sources::default();
    let outcome = imports::load(file, path, &mut sources).and_then(|files| {
        let syntax = expand_files(&files, file.label, options, &mut sources)?;
        Ok((syntax, files.into_iter().skip(1).filter_map(|file| file.path).collect()))
    });
    match outcome {
        Ok((syntax, imports)) => Ok(Expanded { syntax, sources, imports }),
        Err(fault) => Err(fault.into_error(file, sources)),
    }
}

fn expand_files(
    files: &[File],
    label: &str,
    options: &LoadOptions,
    sources: &mut Sources,
) -> Outcome<GraphFile<'static>> {
    let library = Library::new(files)?;
    let budget = Budget::default();
    let mut scopes = Vec::new();
    for (number, file) in files.iter().enumerate() {
        // Only the graph's own parameters can be set.
        let options = if number == 0 { options } else { &LoadOptions::new() };
        let mut scope = Scope::new(&budget);
        parameters::of_file(&file.root, label, options, &mut scope)?;
        scopes.push(scope);
    }
    let context = Context { library: &library, scopes: &scopes };
    let (File { root, folder, .. }, scope) = (&files[0], &scopes[0]);

    let before = budget.spent();
    uses::measure(root, scope, context, 0)?;
    budget.rewind(before);

    let (graph, aliases) = (GraphFile::default(), Aliases::default());
    let (groups, with_duty) = Default::default();
    let mut expander = Expander { context, files, sources, graph, aliases, groups, with_duty };
    let backend = reader::optional(root, "backend", scope)?;
    let (when, priority, within) = (None, None, None);
    expander.add_graph(Frame {
        scope,
        prefix: "",
        name: "",
        folder,
        backend,
        when,
        priority,
        within,
    })?;
    let Expander { mut graph, aliases, groups, .. } = expander;

    if !groups.is_empty() {
        let linker = Linker::new(&graph, sources, &aliases, &budget)?;
        linker.resolve_mentions(&mut graph, sources)?;
        let sites = sources.rows.get("nodes").map_or(&[][..], Vec::as_slice);
        after::resolve(&mut graph.nodes, sites, &groups, &budget)?;
        outputs::resolve(&mut graph, sources, &aliases, &budget)?;
    }
    Ok(graph)
}
