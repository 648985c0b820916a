//! Nodes and kernels for the builder.

use std::path::Path;

use super::{Shape, owned};
use crate::{
    graph::syntax::{KernelRow, NodeRow, ResultRow},
    ops::Value,
    program::{
        Backend,
        rows::{ExtentRow, KernelArgRow},
    },
    tensor::DType,
};

/// A node for [`GraphBuilder::node`](super::GraphBuilder::node).
#[derive(Clone, Debug)]
#[must_use]
pub struct NodeSpec(pub(super) NodeRow<'static>);

fn append<T>(list: &mut Box<[T]>, more: impl IntoIterator<Item = T>) {
    let mut items = std::mem::take(list).into_vec();
    items.extend(more);
    *list = items.into();
}

impl NodeSpec {
    /// A node of the operator `op`, which is external if it has a dot and built in otherwise.
    pub fn new(name: impl AsRef<str>, op: &str, backend: Backend) -> Self {
        Self(NodeRow::new(owned(name), owned(op), backend))
    }

    /// Adds tensors that the node reads.
    pub fn inputs(mut self, tensors: impl IntoIterator<Item: AsRef<str>>) -> Self {
        append(&mut self.0.inputs, tensors.into_iter().map(owned));
        self
    }

    /// Declares the next output.
    pub fn output(mut self, name: impl AsRef<str>, dtype: DType, shape: impl Into<Shape>) -> Self {
        let shape = Some(shape.into().axes());
        let row = ResultRow { name: owned(name), dtype: Some(dtype), shape, ..Default::default() };
        append(&mut self.0.outputs, [row]);
        self
    }

    /// Makes the last declared output a view of `input`, from `offset` bytes on.
    pub fn view_of(self, input: &str, offset: u64) -> Self {
        self.last_output(|row| (row.view_of, row.offset) = (Some(owned(input)), Some(offset)))
    }

    /// Has the last declared output take the place of `input`.
    pub fn overwrites(self, input: &str) -> Self {
        self.last_output(|row| row.overwrites = Some(owned(input)))
    }

    /// Lets the last declared output take the place of `input`, where that is safe.
    pub fn may_overwrite(self, input: &str) -> Self {
        self.last_output(|row| row.may_overwrite = Some(owned(input)))
    }

    /// Puts the last declared output, or a built-in's only one, at a multiple of `bytes`. That is a
    /// power of two, and overrides [`CompileOptions::alignment`](crate::CompileOptions::alignment).
    pub fn alignment(self, bytes: u64) -> Self {
        self.last_output(|row| row.alignment = Some(bytes))
    }

    fn last_output(mut self, edit: impl FnOnce(&mut ResultRow<'static>)) -> Self {
        // One without a type is refused when the graph is built.
        if self.0.outputs.is_empty() {
            let row = ResultRow { name: self.0.name.clone(), ..Default::default() };
            append(&mut self.0.outputs, [row]);
        }
        edit(self.0.outputs.last_mut().expect("the node has an output"));
        self
    }

    /// Names a built-in operator's outputs, in order.
    pub fn output_names(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let row = |name| ResultRow { name: owned(name), ..Default::default() };
        append(&mut self.0.outputs, names.into_iter().map(row));
        self
    }

    /// Adds nodes that must finish first, though no data moves.
    pub fn after(mut self, nodes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        append(&mut self.0.after, nodes.into_iter().map(owned));
        self
    }

    /// Runs the node only while this Bool scalar is true.
    pub fn when(mut self, condition: impl AsRef<str>) -> Self {
        self.0.when = Some(owned(condition));
        self
    }

    /// Sets what each output equals while the node is skipped. `""` is zero, as is the default.
    pub fn otherwise(mut self, tensors: impl IntoIterator<Item: AsRef<str>>) -> Self {
        append(&mut self.0.otherwise, tensors.into_iter().map(owned));
        self
    }

    /// Sets how urgent the node is, from -9 to 9. Higher goes first.
    pub fn priority(mut self, priority: i32) -> Self {
        self.0.priority = Some(priority);
        self
    }

    /// Pins the node to this stream of the plan, under every policy.
    pub fn stream(mut self, stream: u32) -> Self {
        self.0.stream = Some(stream);
        self
    }

    /// Sets one of the operator's parameters.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.params.insert(name.to_owned(), value.into());
        self
    }

    /// Runs a CUDA kernel in place of an operator bound at run time.
    pub fn kernel(mut self, kernel: KernelSpec) -> Self {
        self.0.kernel = Some(Box::new(kernel.0));
        self
    }

    /// Asks for working memory, for an external operator or a kernel.
    pub fn scratch_bytes(mut self, bytes: u64) -> Self {
        self.0.scratch_bytes = bytes;
        self
    }

    /// Runs the node even if nothing needs its outputs.
    pub fn keep(mut self) -> Self {
        self.0.keep = true;
        self
    }

    /// Sets the microseconds that the scheduler expects the node to take.
    pub fn cost_us(mut self, cost: f64) -> Self {
        self.0.cost_us = Some(cost);
        self
    }
}

/// A kernel in a `.cu` file, for [`NodeSpec::kernel`].
///
/// It is given a pointer for each of the node's inputs, each output and any scratch, and then the
/// arguments in the order in which they were added.
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelSpec(KernelRow<'static>);

impl KernelSpec {
    /// The `extern "C"` kernel `entry`, with a thread for each element of the first output.
    pub fn new(file: impl AsRef<Path>, entry: &str) -> Self {
        let file = owned(file.as_ref().to_string_lossy());
        Self(KernelRow { file, entry: owned(entry), ..KernelRow::default() })
    }

    /// Sets the threads along the next axis (x, then y, then z) to the product of `factors`.
    pub fn threads(mut self, factors: impl Into<Shape>) -> Self {
        self.0.threads.push(extent(factors));
        self
    }

    /// Sets the threads in a block, along up to three axes.
    pub fn block(mut self, sides: impl IntoIterator<Item = u32>) -> Self {
        self.0.block = sides.into_iter().collect();
        self
    }

    /// Sets the dynamic shared memory of a block.
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.0.shared_bytes = bytes;
        self
    }

    /// Adds a folder in which headers are looked for.
    pub fn include(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.include.push(owned(folder.as_ref().to_string_lossy()));
        self
    }

    /// Adds an `int`.
    pub fn arg_i32(self, value: i32) -> Self {
        self.arg(KernelArgRow::I32(value))
    }

    /// Adds a `long long`.
    pub fn arg_i64(self, value: i64) -> Self {
        self.arg(KernelArgRow::I64(value))
    }

    /// Adds a `float`.
    pub fn arg_f32(self, value: f32) -> Self {
        self.arg(KernelArgRow::F32(value))
    }

    /// Adds a `double`.
    pub fn arg_f64(self, value: f64) -> Self {
        self.arg(KernelArgRow::F64(value))
    }

    /// Adds a `long long` that holds the product of `factors` in each iteration.
    pub fn arg_size(self, factors: impl Into<Shape>) -> Self {
        self.arg(KernelArgRow::Size(extent(factors)))
    }

    fn arg(mut self, arg: KernelArgRow<'static>) -> Self {
        self.0.args.push(arg);
        self
    }
}

fn extent(factors: impl Into<Shape>) -> ExtentRow<'static> {
    ExtentRow(factors.into().axes().0)
}
