//! The buffers of one step in one iteration.

use super::node::{Node, pick};
use crate::{Element, Result, ops::Buffer, program::TensorId, runtime::messages::bad_input};

/// A step's buffers: its inputs, those of any condition, its outputs, then its scratch if any.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub node: Node<'a>,
    pub buffers: &'a [Buffer],
    pub iteration: u64,
}

impl<'a> Operands<'a> {
    pub fn inputs(&self) -> &'a [Buffer] {
        &self.buffers[..self.node.input_count()]
    }

    pub fn when(&self) -> Option<&'a Buffer> {
        self.node.step.when().map(|_| &self.buffers[self.node.input_count()])
    }

    /// The outputs, then the scratch.
    pub fn written(&self) -> &'a [Buffer] {
        &self.buffers[self.node.step.inputs.len()..]
    }

    pub fn outputs(&self) -> &'a [Buffer] {
        &self.written()[..self.node.output_count()]
    }

    pub fn scratch(&self) -> Option<&'a Buffer> {
        self.written().get(self.node.output_count())
    }

    pub(super) fn input(&self, position: usize) -> Result<&'a Buffer> {
        pick("input", self.inputs(), position)
    }

    pub(super) fn output(&self, position: usize) -> Result<&'a Buffer> {
        pick("output", self.outputs(), position)
    }

    pub(super) fn is_ragged(&self, input: usize) -> bool {
        self.node.program[self.node.step.inputs[input]].ty.is_ragged()
    }

    pub(super) fn dense_input(&self, position: usize) -> Result<&'a Buffer> {
        let buffer = self.input(position)?;
        if self.is_ragged(position) {
            return Err(bad_input(format!(
                "the pictures of input {position} differ in size: resize them first, or use \
                 `HostStep::picture`"
            )));
        }
        Ok(buffer)
    }

    pub(super) fn expect<T: Element>(&self, tensor: TensorId) -> Result<()> {
        let tensor = &self.node.program[tensor];
        if tensor.ty.dtype.holds::<T>() {
            return Ok(());
        }
        Err(bad_input(format!("`{}` holds {}, not {}", tensor.name, tensor.ty.dtype, T::DTYPE)))
    }

    /// # Safety
    /// The inputs are in host memory, and their writers have finished.
    pub(super) unsafe fn host_input<T: Element>(&self, position: usize) -> Result<&'a [T]> {
        let buffer = self.dense_input(position)?;
        self.expect::<T>(self.node.step.inputs[position])?;
        // SAFETY: the checker proved that nothing writes an input while its reader runs.
        Ok(unsafe { buffer.as_slice() })
    }
}
