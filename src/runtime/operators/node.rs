//! A node of the plan, as a user's operator and its factory see it.

use std::ffi::c_void;

use crate::{
    Value,
    cuda::StreamRef,
    program::{Program, Step},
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
