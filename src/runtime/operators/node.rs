//! A node of the plan, as a user's operator and its factory see it.

use std::{ffi::c_void, fmt};

use crate::{
    PlanTensor, Result, Value,
    cuda::StreamRef,
    program::{Program, Step},
    runtime::messages::bad_input,
};

/// A node of the plan, as its operator sees it.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(crate) program: &'a Program,
    pub(crate) step: &'a Step,
    pub(crate) stream: Option<StreamRef>,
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
        self.step.operands().len()
    }

    /// How many outputs it has.
    pub fn output_count(&self) -> usize {
        self.step.outputs.len()
    }

    /// An input's element type and dimensions, with their bounds. Where the plan copies the input
    /// to the node's side, this is the copy.
    pub fn input(&self, position: usize) -> Result<PlanTensor<'a>> {
        Ok(PlanTensor::new(self.program, *pick("input", self.step.operands(), position)?))
    }

    /// An output's element type and dimensions, with their bounds.
    pub fn output(&self, position: usize) -> Result<PlanTensor<'a>> {
        Ok(PlanTensor::new(self.program, *pick("output", &self.step.outputs, position)?))
    }

    /// The `CUstream` that it always runs on, for as long as the runtime lives, if it has one.
    pub fn stream_raw(&self) -> Option<*mut c_void> {
        self.stream.map(StreamRef::raw)
    }
}

/// One of a node's inputs or outputs, as `kind` says.
pub(super) fn pick<'a, T>(kind: &str, items: &'a [T], position: usize) -> Result<&'a T> {
    let count = items.len();
    let missing = || bad_input(format!("there is no {kind} {position}: the node has {count}"));
    items.get(position).ok_or_else(missing)
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("name", &self.name()).finish_non_exhaustive()
    }
}
