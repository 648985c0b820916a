//! Read-only access to a plan, enough for another engine to run it.

use std::fmt;

use super::Plan;
use crate::{
    ops::Value,
    program::{Backend, Memory, Place, Policy, Program, Step, StepId, Tensor, TensorId},
    tensor::{DType, Dim},
};

impl Plan {
    /// The graph's name.
    pub fn name(&self) -> &str {
        &self.program().name
    }

    /// The policy that gave the steps their streams.
    pub fn policy(&self) -> Policy {
        self.program().settings.policy
    }

    /// How many streams the plan uses. They are numbered from 0.
    pub fn streams(&self) -> usize {
        self.program().streams as usize
    }

    /// The steps, in issue order.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = PlanStep<'_>> {
        let program = self.program();
        (0..program.steps.len()).map(|index| PlanStep { program, id: StepId::new(index) })
    }

    /// The step of this name, by a linear search.
    pub fn step(&self, name: &str) -> Option<PlanStep<'_>> {
        self.steps().find(|step| step.name() == name)
    }

    /// Every tensor: inputs, constants, weights, states, temporaries, views, scratch and outputs.
    pub fn tensors(&self) -> impl ExactSizeIterator<Item = PlanTensor<'_>> {
        let program = self.program();
        (0..program.tensors.len()).map(|index| PlanTensor { program, id: TensorId::new(index) })
    }

    /// The tensor of this name, by a linear search.
    pub fn tensor(&self, name: &str) -> Option<PlanTensor<'_>> {
        self.tensors().find(|tensor| tensor.name() == name)
    }

    /// The tensors that the caller gives in each iteration.
    pub fn inputs(&self) -> impl Iterator<Item = PlanTensor<'_>> {
        self.tensors().filter(|tensor| tensor.get().place == Place::Input)
    }

    /// The graph's outputs. A name differs from its tensor's where the graph asked for a move.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, PlanTensor<'_>)> {
        let program = self.program();
        program.outputs.iter().map(move |(name, id)| (&**name, PlanTensor { program, id: *id }))
    }

    /// The tensors that the runtime keeps from one iteration to the next.
    pub fn states(&self) -> impl Iterator<Item = PlanTensor<'_>> {
        let program = self.program();
        program.states().map(move |(id, _)| PlanTensor { program, id })
    }

    /// The named dimensions, each with its upper bound.
    pub fn dims(&self) -> impl ExactSizeIterator<Item = (&str, u64)> {
        self.program().dims.iter().map(|dim| (dim.name().unwrap_or_default(), dim.max()))
    }

    /// The size of one iteration's arena in this memory.
    pub fn arena_bytes(&self, memory: Memory) -> u64 {
        self.program().arenas[memory as usize]
    }

    /// The name of the node that reads a folder of pictures, if there is one.
    pub fn source(&self) -> Option<&str> {
        self.program().steps.iter().find(|step| step.is_source()).map(|step| step.name.as_str())
    }
}

/// One step of a [`Plan`]: a node of its graph, or work that the compiler added.
///
/// A step may start once the step before it on its stream, and its [`waits`](Self::waits), end.
#[derive(Clone, Copy)]
pub struct PlanStep<'a> {
    program: &'a Program,
    id: StepId,
}

impl<'a> PlanStep<'a> {
    fn get(self) -> &'a Step {
        &self.program[self.id]
    }

    fn tensor(self, id: TensorId) -> PlanTensor<'a> {
        PlanTensor::new(self.program, id)
    }

    /// Its position in issue order.
    pub fn index(self) -> usize {
        self.id.index()
    }

    /// Its node's name, or a unique one for an added step.
    pub fn name(self) -> &'a str {
        &self.get().name
    }

    /// Its operator; for an added copy, `stage`, `upload` or `download`.
    pub fn op(self) -> &'a str {
        self.get().op()
    }

    /// Where it runs.
    pub fn backend(self) -> Backend {
        self.get().backend
    }

    /// Its stream, or `None` on a host thread.
    pub fn stream(self) -> Option<usize> {
        self.get().stream.map(|stream| stream.index())
    }

    /// The earlier steps that it waits for, beyond the one before it on its stream.
    pub fn waits(self) -> impl ExactSizeIterator<Item = PlanStep<'a>> {
        self.get().waits.iter().map(move |&id| Self { id, ..self })
    }

    /// The tensors that its operator reads.
    pub fn inputs(self) -> impl ExactSizeIterator<Item = PlanTensor<'a>> {
        self.get().operands().iter().map(move |&id| self.tensor(id))
    }

    /// The Bool scalar, in host memory, that must be true for its operator to run.
    pub fn when(self) -> Option<PlanTensor<'a>> {
        self.get().when().map(|id| self.tensor(id))
    }

    /// If it has a [condition](Self::when), what each output equals while that is false: a tensor,
    /// or `None` for zero.
    pub fn otherwise(self) -> impl Iterator<Item = Option<PlanTensor<'a>>> {
        self.get().otherwise().map(move |id| Some(self.tensor(id?)))
    }

    /// How urgent it is: as its node states, or as the steps around it demand. Higher goes first.
    pub fn priority(self) -> i32 {
        self.get().priority().into()
    }

    /// Whether its node states its stream.
    pub fn is_pinned(self) -> bool {
        self.get().pinned.is_some()
    }

    /// The tensors that it writes.
    pub fn outputs(self) -> impl ExactSizeIterator<Item = PlanTensor<'a>> {
        self.get().outputs.iter().map(move |&id| self.tensor(id))
    }

    /// The steps of the iteration before that must end before it starts, because of a state.
    pub fn waits_previous(self) -> impl ExactSizeIterator<Item = PlanStep<'a>> {
        self.get().waits_previous.iter().map(move |&id| Self { id, ..self })
    }

    /// Its working memory.
    pub fn scratch(self) -> Option<PlanTensor<'a>> {
        self.get().scratch.map(|id| self.tensor(id))
    }

    /// Its operator's parameters, in order of name.
    pub fn params(self) -> impl ExactSizeIterator<Item = (&'a str, &'a Value)> {
        self.get().params().iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The microseconds that the scheduler expected it to take.
    pub fn cost_us(self) -> f64 {
        self.get().cost_us
    }
}

impl fmt::Debug for PlanStep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PlanStep").field(&self.name()).finish()
    }
}

/// One tensor of a [`Plan`].
#[derive(Clone, Copy)]
pub struct PlanTensor<'a> {
    program: &'a Program,
    id: TensorId,
}

impl<'a> PlanTensor<'a> {
    pub(crate) fn new(program: &'a Program, id: TensorId) -> Self {
        Self { program, id }
    }

    fn get(self) -> &'a Tensor {
        &self.program[self.id]
    }

    /// Its position among [`Plan::tensors`].
    pub fn index(self) -> usize {
        self.id.index()
    }

    /// Its name in the graph, or a unique one for an added tensor.
    pub fn name(self) -> &'a str {
        &self.get().name
    }

    /// The type of its elements.
    pub fn dtype(self) -> DType {
        self.get().ty.dtype
    }

    /// Its dimensions, with their bounds.
    pub fn shape(self) -> &'a [Dim] {
        &self.get().ty.shape
    }

    /// Its size at the bounds.
    pub fn bytes(self) -> u64 {
        self.get().ty.bytes()
    }

    /// The kind of memory that holds it.
    pub fn memory(self) -> Memory {
        self.get().memory
    }

    /// Its offset in the arena of its memory. Only temporaries, and what lies in them, have one.
    pub fn offset(self) -> Option<u64> {
        self.program.arena_offset(self.id)
    }

    /// What its address is a multiple of, if it lies in a temporary or an output. An arena must
    /// start at a multiple of the largest among its tensors.
    pub fn alignment(self) -> Option<u64> {
        let (program, home) = (self.program, self.program.home(self.id));
        if !matches!(program[home.root].place, Place::Arena(_) | Place::Output) {
            return None;
        }
        let of_roots = program.final_alignments.get_or_init(|| program.root_alignments());
        Some(1 << (of_roots[home.root.index()] | home.offset).trailing_zeros())
    }

    /// If it has no bytes of its own, the tensor that has, and its offset there. That is so for a
    /// view, for what overwrites an input, and for a state's next value.
    pub fn within(self) -> Option<(PlanTensor<'a>, u64)> {
        let home = self.program.alias(self.id)?.home;
        Some((Self::new(self.program, home.root), home.offset))
    }

    /// Its key, if it is a weight.
    pub fn weight_key(self) -> Option<&'a str> {
        if let Place::Weight(key) = &self.get().place { Some(key) } else { None }
    }

    /// The little-endian elements that it starts with, if it is a state that does not start at zero.
    pub fn first_values(self) -> Option<&'a [u8]> {
        let Place::State { values, .. } = &self.get().place else { return None };
        Some(values.as_slice()).filter(|values| !values.is_empty())
    }

    /// Its little-endian elements, if it is a constant.
    pub fn constant(self) -> Option<&'a [u8]> {
        if let Place::Constant(bytes) = &self.get().place { Some(bytes) } else { None }
    }
}

impl fmt::Debug for PlanTensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PlanTensor").field(&self.name()).finish()
    }
}
