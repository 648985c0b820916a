//! Uses of blocks, for the builder.

use super::{file::UseRow, owned};
use crate::ops::Value;

/// A use of a block, for [`GraphBuilder::use_block`](super::GraphBuilder::use_block).
///
/// ```
/// use streamplan::{Backend, DType, Device, Graph, LoadOptions, NodeSpec, UseSpec};
///
/// let mut step = Graph::builder("step");
/// step.parameter("by", 1.0)
///     .node(NodeSpec::new("sum", "add", Backend::Cpu).inputs(["x"]).param("scalar", "{by}"))
///     .output("sum");
/// let steps = UseSpec::new("y", "step").inputs(["x"]).param("by", "{i + 1}");
/// let graph = Graph::builder("stairs")
///     .parameter("steps", 2)
///     .block(["x"], &step)
///     .input("x", DType::F32, [4], Device::Cpu)
///     .use_block(steps.repeat("{steps}").chain(["x"]))
///     .output("y")
///     .build_with(&LoadOptions::new().set("steps", 8))?;
/// assert!(graph.to_ron().contains("y.7.sum"));
/// # Ok::<(), streamplan::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct UseSpec(pub(super) Box<UseRow>);

impl UseSpec {
    /// A use of `block`. As a tensor, `name` stands for the block's first output.
    pub fn new(name: impl AsRef<str>, block: &str) -> Self {
        Self(Box::new(UseRow { name: owned(name), block: owned(block), ..UseRow::default() }))
    }

    /// Adds tensors for the block's inputs, in order.
    pub fn inputs(mut self, tensors: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.inputs.extend(tensors.into_iter().map(owned));
        self
    }

    /// Names the block's outputs, in order.
    pub fn output_names(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.outputs.extend(names.into_iter().map(owned));
        self
    }

    /// Adds nodes or uses that must finish before any of the block's nodes starts.
    pub fn after(mut self, nodes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.after.extend(nodes.into_iter().map(owned));
        self
    }

    /// Runs the block's nodes only while this Bool scalar is true.
    pub fn when(mut self, condition: impl AsRef<str>) -> Self {
        self.0.when = Some(owned(condition));
        self
    }

    /// Sets what each output equals while the use is skipped. `""` is zero, as is the default.
    pub fn otherwise(mut self, tensors: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.otherwise.extend(tensors.into_iter().map(owned));
        self
    }

    /// Sets the priority of the block's nodes that state none.
    pub fn priority(mut self, priority: i32) -> Self {
        self.0.priority = Some(priority);
        self
    }

    /// Sets one of the block's parameters.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.params.insert(name.to_owned(), value.into());
        self
    }

    /// Repeats the block `count` times, with `{i}` counting from 0.
    pub fn repeat(mut self, count: impl Into<Value>) -> Self {
        self.0.repeat = Some(count.into());
        self
    }

    /// Names the block's inputs that take, in order, the outputs of the repetition before.
    pub fn chain(mut self, inputs: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.chain.extend(inputs.into_iter().map(owned));
        self
    }

    /// Sets what goes before the block's names, in place of `NAME.` or `NAME.{i}.`.
    pub fn prefix(mut self, prefix: &str) -> Self {
        self.0.prefix = Some(owned(prefix));
        self
    }
}
