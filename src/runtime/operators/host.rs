//! A user's operator on the host, and what it is given.

use std::{cell::Cell, fmt};

use super::{node::Node, operands::Operands};
use crate::{BoxError, Element, Pool, Result, runtime::messages::bad_input, tensor::ragged};

/// A host operator with state. Each node has its own instance, which sees iterations one at a
/// time and in order. An iteration that has failed by then passes it by.
pub trait HostOperator: Send + 'static {
    /// Reads the step's inputs and writes all of its outputs. An error fails this iteration alone.
    fn run(&mut self, step: &HostStep<'_>) -> Result<(), BoxError>;
}

/// One run of a host operator. Outputs and scratch start with arbitrary contents.
pub struct HostStep<'a> {
    operands: Operands<'a>,
    pool: &'a Pool,
    /// Which of the outputs and the scratch have been handed out.
    taken: &'a [Cell<bool>],
}

impl<'a> HostStep<'a> {
    pub(crate) fn new(operands: Operands<'a>, pool: &'a Pool, taken: &'a [Cell<bool>]) -> Self {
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

impl fmt::Debug for HostStep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostStep")
            .field("node", &self.node())
            .field("iteration", &self.iteration())
            .finish_non_exhaustive()
    }
}
