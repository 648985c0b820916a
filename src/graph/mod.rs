//! The front end: from a graph's text to its program, with diagnostics.

mod blocks;
mod builder;
mod options;
mod order;
mod prune;
mod symbols;
mod syntax;
mod translate;

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::Serialize;

use blocks::Expanded;
pub use builder::{GraphBuilder, KernelSpec, NodeSpec, Shape, Size, UseSpec};
pub use options::LoadOptions;
use symbols::Symbols;
use syntax::GraphFile;

use crate::{
    Error, ErrorKind, Result, check, files,
    program::Program,
    tensor::Device,
    text::{self, Diagnostics, SourceFile, Sources, shorten},
};

/// How many dropped nodes get a warning each.
const WARNINGS_SHOWN: usize = 10;

/// A valid dataflow graph, with its types inferred and its constants and kernels loaded.
///
/// ```
/// use streamplan::{CompileOptions, Graph, Policy};
///
/// let graph = Graph::parse(r#"Graph(name: "fork", nodes: [
///     (name: "a", op: "my.load", backend: Gpu),
///     (name: "b", op: "my.left", backend: Gpu, after: ["a"]),
///     (name: "c", op: "my.right", backend: Gpu, after: ["a"]),
/// ])"#)?;
/// let plan = graph.compile(&CompileOptions::new().policy(Policy::Dfs))?;
/// assert_eq!(plan.streams(), 2);
/// # Ok::<(), streamplan::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph {
    text: String,
    program: Program,
    /// For each output, the device on which the graph asks for it.
    destinations: Vec<Option<Device>>,
    warnings: Vec<String>,
    files: Vec<PathBuf>,
}

impl Graph {
    /// Reads a graph file. Paths in it are relative to the file.
    ///
    /// An error of kind [`ErrorKind::Graph`] displays as the file's diagnostics.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &LoadOptions::new())
    }

    /// Like [`load`](Self::load), with values for the graph's parameters.
    pub fn load_with(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        Self::from_text(files::read_text(path.as_ref())?, Some(path.as_ref()), options)
    }

    /// Like [`load`](Self::load), but nodes may stand in any order.
    pub fn load_sorted(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &LoadOptions::new().sort(true))
    }

    /// Reads a graph from text. Paths in it are relative to the working directory.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, &LoadOptions::new())
    }

    /// Like [`parse`](Self::parse), with values for the graph's parameters.
    pub fn parse_with(text: &str, options: &LoadOptions) -> Result<Self> {
        Self::from_text(text.to_owned(), None, options)
    }

    /// Starts a graph in Rust.
    pub fn builder(name: &str) -> GraphBuilder {
        GraphBuilder::new(name)
    }

    /// The graph's name.
    pub fn name(&self) -> &str {
        &self.program.name
    }

    /// What is suspect in the graph, such as dropped nodes. Loading has also logged these.
    pub fn warnings(&self) -> impl ExactSizeIterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The graph as a graph file: the text that was read, where that says it all.
    ///
    /// A graph that was sorted, had parameters set or has imports is written out with its blocks
    /// expanded and its parameters replaced by their values.
    pub fn to_ron(&self) -> String {
        self.text.clone()
    }

    pub(crate) fn from_text(
        text: String,
        path: Option<&Path>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let label = path.map_or("<graph>".into(), Path::to_string_lossy);
        let file = SourceFile::new(&label, &text, ErrorKind::Graph);
        let Expanded { syntax, sources, imports } = read(file, path, options)?;
        let errors = Diagnostics::expanded(file, sources);
        let symbols = Symbols::declare(&syntax, &errors);
        let order = order::resolve(&syntax, &symbols, options.sort, &errors);
        let folder = path.and_then(Path::parent).unwrap_or(Path::new(""));
        let mut translated = translate::translate(&syntax, &symbols, &order, folder, &errors)?;
        drop(symbols);
        let dropped = prune::prune(&syntax, &mut translated);
        translate::check_overwrites(&translated, &errors);
        errors.finish()?;
        log::debug!("{} nodes give {} steps", syntax.nodes.len(), translated.program.steps.len());
        check::debug_verify(&translated.program, "the front end");
        let mut doubts = translate::overwritten_copies(&translated);
        doubts.append(&mut translated.doubts);
        let warnings = warn(file, &errors, &syntax, &dropped, doubts);
        let destinations = syntax.outputs.iter().map(|output| output.device()).collect();
        let says_it_all = order.is_sorted() && !options.sets_parameters() && imports.is_empty();
        let text = if says_it_all { text } else { sorted_text(syntax, &order)? };
        let files =
            path.map(Path::to_owned).into_iter().chain(imports).chain(translated.files).collect();
        Ok(Self { text, program: translated.program, destinations, warnings, files })
    }

    /// Every file that was read for this graph: its own, its imports, constants and kernels.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub(crate) fn parts(&self) -> (&Program, &[Option<Device>]) {
        (&self.program, &self.destinations)
    }

    pub(crate) fn into_parts(self) -> (Program, Vec<Option<Device>>) {
        (self.program, self.destinations)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// Parses a graph into plain rows. One that is plain already is parsed once, and borrowed.
fn read<'a>(
    file: SourceFile<'a>,
    path: Option<&Path>,
    options: &LoadOptions,
) -> Result<Expanded<'a>> {
    match file.parse(text::VERSION, |graph: &GraphFile| graph.version.unwrap_or(1)) {
        Ok(syntax) => {
            options.refuse_unknown(file.label, &[])?;
            Ok(Expanded { syntax, sources: Sources::default(), imports: Vec::new() })
        }
        Err(_) if blocks::are_declared(file.text) => blocks::expand(file, path, options),
        Err(error) => blocks::refuse_hiding_syntax_error(file).and(Err(error)),
    }
}

fn write(syntax: &impl Serialize) -> Result<String> {
    text::write("Graph", syntax)
        .map_err(|cause| Error::new(ErrorKind::Graph, "cannot write the graph").caused_by(cause))
}

fn sorted_text(mut syntax: GraphFile, order: &[usize]) -> Result<String> {
    let mut nodes: Vec<_> = syntax.nodes.into_iter().map(Some).collect();
    syntax.nodes = order.iter().filter_map(|&node| nodes[node].take()).collect();
    syntax.version = Some(text::VERSION);
    write(&syntax)
}

/// `others` are warnings about nodes.
fn warn(
    file: SourceFile,
    errors: &Diagnostics,
    syntax: &GraphFile,
    dropped: &[usize],
    others: Vec<(usize, String)>,
) -> Vec<String> {
    let describe = |(node, words): (usize, String)| {
        let name = &syntax.nodes[node].name;
        let place = errors.line_of_row("nodes", node).unwrap_or_else(|| match file.line_of(name) {
            Some(line) => format!("{}:{line}", file.label),
            None => file.label.to_owned(),
        });
        format!("{place}: {}", shorten(&words))
    };
    let mut warnings: Vec<_> = others.into_iter().take(WARNINGS_SHOWN).map(describe).collect();
    for &node in dropped.iter().take(WARNINGS_SHOWN) {
        let name = &syntax.nodes[node].name;
        let words = format!(
            "node `{name}` is dropped, since nothing needs its outputs; `keep: true` would run it"
        );
        warnings.push(describe((node, words)));
    }
    if dropped.len() > WARNINGS_SHOWN {
        warnings.push(format!("{}: {} nodes are dropped in all", file.label, dropped.len()));
    }
    for warning in &warnings {
        log::warn!("{warning}");
    }
    warnings
}
