//! Graphs from Rust. The builder writes a graph file and loads it, so its checks are the format's.

mod file;
mod node;
mod shape;
mod uses;

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};

use file::{BuiltFile, InputEntry, NodeEntry};
pub use node::{KernelSpec, NodeSpec};
pub use shape::{Shape, Size};
pub use uses::UseSpec;

use super::{
    Graph, LoadOptions,
    syntax::{ConstantRow, InputRow, OutputRow, PlacedOutput, StateRow, WeightRow},
};
use crate::{
    Result, Value,
    program::rows::DimRow,
    tensor::{DType, Device, Element},
    text::{Text, VERSION},
};

/// Builds a [`Graph`]. Nothing is checked until [`build`](Self::build).
///
/// ```
/// use streamplan::{Backend, DType, Device, Graph, NodeSpec};
///
/// let graph = Graph::builder("embed")
///     .dim("rows", 128)
///     .input("x", DType::F32, ("rows", 64), Device::Cpu)
///     .node(NodeSpec::new("project", "my.project", Backend::Gpu)
///         .inputs(["x"])
///         .output("y", DType::F32, ("rows", 8)))
///     .output_on("y", Device::Cpu)
///     .build()?;
/// assert!(graph.to_ron().contains(r#"shape: ["rows", 8]"#));
/// # Ok::<(), streamplan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphBuilder(BuiltFile);

fn owned(text: impl AsRef<str>) -> Text<'static> {
    text.as_ref().to_owned().into()
}

impl GraphBuilder {
    pub(super) fn new(name: &str) -> Self {
        Self(BuiltFile { version: Some(VERSION), name: owned(name), ..BuiltFile::default() })
    }

    /// Declares a parameter. Names, sizes and operators' parameters can then use it, as in
    /// `"{2 * width}"`, and so can later defaults.
    pub fn parameter(&mut self, name: &str, default: impl Into<Value>) -> &mut Self {
        self.0.parameters.push((name.to_owned(), default.into()));
        self
    }

    /// Makes the blocks of a file usable.
    pub fn import(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.0.imports.push(owned(path.as_ref().to_string_lossy()));
        self
    }

    /// Declares a block that reads `inputs`. Its name, parameters, constants, weights, state, nodes
    /// and outputs are those of `body`. [`UseSpec`] has an example.
    pub fn block(&mut self, inputs: impl IntoIterator<Item: AsRef<str>>, body: &Self) -> &mut Self {
        let mut block = BuiltFile { version: None, ..body.0.clone() };
        block.inputs.extend(inputs.into_iter().map(|name| InputEntry::OfBlock(owned(name))));
        self.0.blocks.push(block);
        self
    }

    /// Adds a use of a block, after the nodes that it needs.
    pub fn use_block(&mut self, used: UseSpec) -> &mut Self {
        self.0.nodes.push(NodeEntry::Use(used.0));
        self
    }

    /// Declares a dimension that each iteration sets anew, up to `max`.
    pub fn dim(&mut self, name: &str, max: usize) -> &mut Self {
        self.0.dims.push(DimRow { name: owned(name), max: max as u64 });
        self
    }

    /// Declares a tensor that the caller gives in each iteration.
    pub fn input(
        &mut self,
        name: &str,
        dtype: DType,
        shape: impl Into<Shape>,
        device: Device,
    ) -> &mut Self {
        self.0.inputs.push(InputEntry::OfGraph(InputRow {
            name: owned(name),
            dtype,
            shape: shape.into().axes(),
            device,
        }));
        self
    }

    /// Declares a constant from its elements, in row-major order.
    pub fn constant<T: Element>(
        &mut self,
        name: &str,
        shape: impl Into<Shape>,
        elements: &[T],
    ) -> &mut Self {
        self.0.constants.push(ConstantRow {
            name: owned(name),
            dtype: Some(T::DTYPE),
            shape: Some(shape.into().axes()),
            base64: Some(BASE64_STANDARD.encode(bytemuck::cast_slice::<T, u8>(elements)).into()),
            ..ConstantRow::default()
        });
        self
    }

    /// Declares a constant from a `.npy` file.
    pub fn constant_file(&mut self, name: &str, path: impl AsRef<Path>) -> &mut Self {
        let file = Some(owned(path.as_ref().to_string_lossy()));
        self.0.constants.push(ConstantRow { name: owned(name), file, ..ConstantRow::default() });
        self
    }

    /// Declares a weight, which the runtime finds under `key`.
    pub fn weight(
        &mut self,
        name: &str,
        dtype: DType,
        shape: impl Into<Shape>,
        key: &str,
    ) -> &mut Self {
        let (name, shape, key) = (owned(name), shape.into().axes(), Some(owned(key)));
        self.0.weights.push(WeightRow { name, dtype, shape, key });
        self
    }

    /// Declares a state. It starts at zero, and each iteration reads what `next` was in the last.
    pub fn state(
        &mut self,
        name: &str,
        dtype: DType,
        shape: impl Into<Shape>,
        device: Device,
        next: &str,
    ) -> &mut Self {
        let (name, shape, next) = (owned(name), shape.into().axes(), owned(next));
        self.0.state.push(StateRow { name, dtype, shape, device, next, values: None });
        self
    }

    /// As [`state`](Self::state), but it starts at `values`, in row-major order.
    pub fn state_from(
        &mut self,
        name: &str,
        dtype: DType,
        shape: impl Into<Shape>,
        device: Device,
        next: &str,
        values: impl Into<Value>,
    ) -> &mut Self {
        let (name, shape, next) = (owned(name), shape.into().axes(), owned(next));
        let values = Some(values.into());
        self.0.state.push(StateRow { name, dtype, shape, device, next, values });
        self
    }

    /// Adds a node, after those that it needs.
    pub fn node(&mut self, node: NodeSpec) -> &mut Self {
        self.0.nodes.push(NodeEntry::Node(Box::new(node.0)));
        self
    }

    /// Makes a tensor an output of the graph, where it is produced.
    pub fn output(&mut self, name: &str) -> &mut Self {
        self.0.outputs.push(OutputRow::Name(owned(name)));
        self
    }

    /// Makes a tensor an output of the graph on `device`, copying it there if need be.
    pub fn output_on(&mut self, name: &str, device: Device) -> &mut Self {
        let placed = PlacedOutput { name: owned(name), tensor: None, device: Some(device) };
        self.0.outputs.push(OutputRow::Placed(placed));
        self
    }

    /// As [`output_on`](Self::output_on), under another name. So a tensor can be on both devices.
    pub fn output_as(&mut self, name: &str, tensor: &str, device: Device) -> &mut Self {
        let (name, tensor, device) = (owned(name), Some(owned(tensor)), Some(device));
        self.0.outputs.push(OutputRow::Placed(PlacedOutput { name, tensor, device }));
        self
    }

    /// Checks the graph. Diagnostics show its lines as [`Graph::to_ron`] would write them.
    pub fn build(&self) -> Result<Graph> {
        self.build_with(&LoadOptions::new())
    }

    /// Like [`build`](Self::build), with values for the graph's parameters.
    pub fn build_with(&self, options: &LoadOptions) -> Result<Graph> {
        Graph::from_text(super::write(&self.0)?, None, options)
    }
}
