//! A file that may be a plan or a graph.

use std::path::Path;

use super::CompileOptions;
use crate::{Graph, Plan, Result, files, text};

/// A plan or a graph, told apart by content and not by file name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Document {
    /// A graph, still to be compiled.
    Graph(Box<Graph>),
    /// A plan, proved safe.
    Plan(Plan),
}

impl Document {
    /// Reads a file as [`Graph::load`] or [`Plan::load`] would.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), false)
    }

    /// Like [`load`](Self::load), but a graph's nodes may stand in any order.
    pub fn load_sorted(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), true)
    }

    /// The plan as it is, or the graph compiled with `options`.
    ///
    /// On a very large graph this takes less memory than [`Graph::compile`], which keeps the graph.
    pub fn into_plan(self, options: &CompileOptions) -> Result<Plan> {
        match self {
            Self::Plan(plan) => Ok(plan),
            Self::Graph(graph) => {
                let (program, destinations) = graph.into_parts();
                super::compile(program, &destinations, options)
            }
        }
    }

    fn read(path: &Path, sort: bool) -> Result<Self> {
        let text = files::read_text(path)?;
        if text::is_plan(&text) {
            Plan::from_text(text, &path.to_string_lossy()).map(Self::Plan)
        } else {
            Graph::from_text(text, Some(path), sort).map(|graph| Self::Graph(Box::new(graph)))
        }
    }
}
