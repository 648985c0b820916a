//! The user's own operators, and what they are given.

use std::{cell::Cell, ffi::c_void};

use super::tensor::bad_input;
use crate::{
    BoxError, DType, Element, Pool, Result, Value,
    cuda::StreamRef,
    ops::Buffer,
    program::{Backend, Program, Step, TensorId},
    tensor::ragged,
};

/// A host operator with state. Each node has its own instance, which sees iterations one at a
/// time and in order. An iteration that has failed by then passes it by.
pub trait HostOperator: Send + 'static {
    /// Reads the step's inputs and writes all of its outputs. An error fails this iteration alone.
    fn run(&mut self, step: &HostStep<'_>) -> Result<(), BoxError>;
}

/// A `Gpu` or `Mixed` operator with state. Each node has its own instance, which sees iterations
/// one at a time and in order.
pub trait DeviceOperator: Send + 'static {
    /// Queues work on the step's stream, and returns without waiting for it.
    fn launch(&mut self, step: &DeviceStep<'_>) -> Result<(), BoxError>;

    /// Whether `launch` queues the same work whenever its buffers are the same, so that a CUDA
    /// graph can replay that work without calling it.
    fn replayable(&self) -> bool {
        false
    }
}

/// A node of the plan, as its operator sees it.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) program: &'a Program,
    pub(super) step: &'a Step,
    pub(super) stream: Option<StreamRef>,
}

impl<'a> Node<'a> {
    /// The node's name.
    pub fn name(&self) -> &'a str {
        &self.step.name
    }

    /// One of the node's `params`.
    pub fn param(&self, name: &str) -> Option<&'a Value> {
        self.step.params().get(name)
    }

    /// How many inputs it has.
    pub fn input_count(&self) -> usize {
        self.step.inputs.len()
    }

    /// How many outputs it has.
    pub fn output_count(&self) -> usize {
        self.step.outputs.len()
    }

    /// The `CUstream` that it always runs on, for as long as the runtime lives, if it has one.
    pub fn stream_raw(&self) -> Option<*mut c_void> {
        self.stream.map(StreamRef::raw)
    }
}

/// A step's buffers: its inputs, its outputs, then its scratch if any.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub node: Node<'a>,
    pub buffers: &'a [Buffer],
    pub iteration: u64,
}

impl<'a> Operands<'a> {
    pub fn inputs(&self) -> &'a [Buffer] {
        &self.buffers[..self.node.input_count()]
    }

    /// The outputs, then the scratch.
    pub fn written(&self) -> &'a [Buffer] {
        &self.buffers[self.node.input_count()..]
    }

    pub fn outputs(&self) -> &'a [Buffer] {
        &self.written()[..self.node.output_count()]
    }

    pub fn scratch(&self) -> Option<&'a Buffer> {
        self.written().get(self.node.output_count())
    }

    fn input(&self, position: usize) -> Result<&'a Buffer> {
        pick("input", self.inputs(), position)
    }

    fn output(&self, position: usize) -> Result<&'a Buffer> {
        pick("output", self.outputs(), position)
    }

    fn is_ragged(&self, input: usize) -> bool {
        self.node.program[self.node.step.inputs[input]].ty.is_ragged()
    }

    fn dense_input(&self, position: usize) -> Result<&'a Buffer> {
        let buffer = self.input(position)?;
        if self.is_ragged(position) {
            return Err(bad_input(format!(
                "the pictures of input {position} differ in size: resize them first, or use \
                 `HostStep::picture`"
            )));
        }
        Ok(buffer)
    }

    fn expect<T: Element>(&self, tensor: TensorId) -> Result<()> {
        let tensor = &self.node.program[tensor];
        if tensor.ty.dtype.holds::<T>() {
            return Ok(());
        }
        Err(bad_input(format!("`{}` holds {}, not {}", tensor.name, tensor.ty.dtype, T::DTYPE)))
    }

    /// # Safety
    /// The inputs are in host memory, and their writers have finished.
    unsafe fn host_input<T: Element>(&self, position: usize) -> Result<&'a [T]> {
        let buffer = self.dense_input(position)?;
        self.expect::<T>(self.node.step.inputs[position])?;
        // SAFETY: the checker proved that nothing writes an input while its reader runs.
        Ok(unsafe { buffer.as_slice() })
    }
}

fn pick<'a>(kind: &str, buffers: &'a [Buffer], position: usize) -> Result<&'a Buffer> {
    let count = buffers.len();
    (buffers.get(position))
        .ok_or_else(|| bad_input(format!("there is no {kind} {position}: the node has {count}")))
}

/// One run of a host operator. Outputs and scratch start with arbitrary contents.
pub struct HostStep<'a> {
    operands: Operands<'a>,
    pool: &'a Pool,
    /// Which of the outputs and the scratch have been handed out.
    taken: &'a [Cell<bool>],
}

impl<'a> HostStep<'a> {
    pub(super) fn new(operands: Operands<'a>, pool: &'a Pool, taken: &'a [Cell<bool>]) -> Self {
        Self { operands, pool, taken }
    }

    /// The node, with its parameters.
    pub fn node(&self) -> Node<'a> {
        self.operands.node
    }

    /// The iteration's number.
    pub fn iteration(&self) -> u64 {
        self.operands.iteration
    }

    /// The runtime's pool, whose [`Pool::parallel_for`] stays within the thread budget.
    pub fn pool(&self) -> &'a Pool {
        self.pool
    }

    /// An input's elements.
    pub fn input<T: Element>(&self, position: usize) -> Result<&'a [T]> {
        // SAFETY: a host step starts only then.
        unsafe { self.operands.host_input(position) }
    }

    /// An input's dimensions in this iteration. One that differs by sample shows its bound.
    pub fn input_shape(&self, position: usize) -> Result<&'a [usize]> {
        Ok(&self.operands.input(position)?.shape)
    }

    /// One of a batch of pictures that differ in size: its height, width and channels, and pixels.
    pub fn picture(&self, position: usize, sample: usize) -> Result<([usize; 3], &'a [u8])> {
        let buffer = self.operands.input(position)?;
        if !self.operands.is_ragged(position) || sample >= buffer.shape[0] {
            return Err(bad_input(format!(
                "input {position} has no picture {sample} of its own size"
            )));
        }
        // SAFETY: as for `input`.
        Ok(ragged::sample(unsafe { buffer.as_slice() }, sample))
    }

    /// An output's elements. Each output can be asked for once.
    pub fn output<T: Element>(&self, position: usize) -> Result<&'a mut [T]> {
        self.operands.output(position)?;
        self.operands.expect::<T>(self.operands.node.step.outputs[position])?;
        self.take(position)
    }

    /// An output's dimensions in this iteration.
    pub fn output_shape(&self, position: usize) -> Result<&'a [usize]> {
        Ok(&self.operands.output(position)?.shape)
    }

    /// The scratch memory that the node declares. It can be asked for once.
    pub fn scratch<T: Element>(&self) -> Result<&'a mut [T]> {
        self.operands.scratch().ok_or_else(|| bad_input("the node declares no scratch"))?;
        self.take(self.operands.node.output_count())
    }

    fn take<T: Element>(&self, position: usize) -> Result<&'a mut [T]> {
        if self.taken[position].replace(true) {
            return Err(bad_input("an output or the scratch was asked for twice"));
        }
        // SAFETY: the checker proved that this step alone uses it, and it is handed out once.
        Ok(unsafe { self.operands.written()[position].as_mut_slice() })
    }
}

/// A tensor in device memory, dense and row-major, during one step.
#[derive(Clone, Copy, Debug)]
pub struct DeviceBuffer<'a>(&'a Buffer);

impl<'a> DeviceBuffer<'a> {
    /// Its `CUdeviceptr`. Temporaries are aligned to 256 bytes, and all else to its elements.
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// Its dimensions in this iteration.
    pub fn shape(&self) -> &'a [usize] {
        &self.0.shape
    }

    /// How many elements it has in this iteration.
    pub fn elements(&self) -> usize {
        self.0.elements()
    }
}

/// One launch of a device operator. The runtime's context is current.
pub struct DeviceStep<'a> {
    operands: Operands<'a>,
    stream: StreamRef,
    used_iteration: &'a Cell<bool>,
}

impl<'a> DeviceStep<'a> {
    pub(super) fn new(
        operands: Operands<'a>,
        stream: StreamRef,
        used_iteration: &'a Cell<bool>,
    ) -> Self {
        Self { operands, stream, used_iteration }
    }

    /// The node, with its parameters.
    pub fn node(&self) -> Node<'a> {
        self.operands.node
    }

    /// The iteration's number. A replay would freeze it, so asking turns replay off for this step
    /// and those captured with it.
    pub fn iteration(&self) -> u64 {
        self.used_iteration.set(true);
        self.operands.iteration
    }

    /// The `CUstream` on which all of the step's work belongs.
    pub fn stream_raw(&self) -> *mut c_void {
        self.stream.raw()
    }

    /// An input of a `Gpu` node.
    pub fn input(&self, position: usize) -> Result<DeviceBuffer<'a>> {
        if self.operands.node.step.backend == Backend::Mixed {
            return Err(bad_input("a Mixed node's inputs are on the host: use `host_input`"));
        }
        self.operands.dense_input(position).map(DeviceBuffer)
    }

    /// An input of a `Mixed` node. It is pinned, and stays as it is until the work that this step
    /// queues has finished.
    pub fn host_input<T: Element>(&self, position: usize) -> Result<&'a [T]> {
        if self.operands.node.step.backend != Backend::Mixed {
            return Err(bad_input("a Gpu node's inputs are on the device: use `input`"));
        }
        // SAFETY: a Mixed step is issued only then.
        unsafe { self.operands.host_input(position) }
    }

    /// An output.
    pub fn output(&self, position: usize) -> Result<DeviceBuffer<'a>> {
        self.operands.output(position).map(DeviceBuffer)
    }

    /// The scratch memory that the node declares, as bytes.
    pub fn scratch(&self) -> Result<DeviceBuffer<'a>> {
        let scratch = self.operands.scratch().map(DeviceBuffer);
        scratch.ok_or_else(|| bad_input("the node declares no scratch"))
    }
}
