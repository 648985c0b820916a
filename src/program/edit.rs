//! The only ways to add, remove, move and rewrite a program's steps and tensors.
//!
//! Each keeps every id valid, and each built-in parsed for the types that it reads. Passes may set
//! other fields as they like, and debug builds verify the program after each pass.

use std::ops::{Deref, DerefMut};

use super::{Backend, Operator, Place, Program, Step, StepId, Tensor, TensorId};
use crate::{
    ops::{Instance, OpError, Rewrite},
    tensor::Dim,
};

/// A list whose length only this file changes, since ids are positions in it.
#[derive(Clone, Debug)]
pub(crate) struct Table<T>(Vec<T>);

impl Program {
    pub fn add_tensor(&mut self, tensor: Tensor) -> TensorId {
        self.tensors.0.push(tensor);
        TensorId::new(self.tensors.len() - 1)
    }

    /// It stands last, until the steps are [reordered](Self::reorder).
    pub fn add_step(&mut self, step: Step) -> StepId {
        self.steps.0.push(step);
        StepId::new(self.steps.len() - 1)
    }

    /// The operator that a step would have after `rewrite`.
    pub fn parse(&self, rewrite: &Rewrite) -> Result<Instance, OpError> {
        let types = rewrite.inputs.iter().map(|&id| self[id].ty.clone()).collect();
        Instance::new(rewrite.builtin, rewrite.params.clone(), types, &self.dims)
    }

    /// Gives a step a new built-in, which was parsed for `inputs`. If that changes the types of its
    /// outputs, the steps after it follow suit. After an error the program is of no use.
    pub fn replace_operator(
        &mut self,
        id: StepId,
        op: Instance,
        inputs: Vec<TensorId>,
    ) -> Result<(), OpError> {
        self[id].set_operands(inputs);
        if !self.set_builtin(id, op)? {
            return Ok(());
        }
        for later in (id.index() + 1..self.steps.len()).map(StepId::new) {
            let step = &self[later];
            let types: Vec<_> = step.operands().iter().map(|&id| self[id].ty.clone()).collect();
            match &step.operator {
                Operator::Builtin(op) if op.input_types() != types => {
                    let op = Instance::new(op.builtin(), op.params().clone(), types, &self.dims)?;
                    self.set_builtin(later, op)?;
                }
                Operator::Copy(_) => {
                    let copy = step.outputs[0];
                    self[copy].ty = types[0].clone();
                }
                Operator::Builtin(_) | Operator::External(_) => {}
            }
        }
        Ok(())
    }

    /// Returns whether an output's type has changed.
    fn set_builtin(&mut self, id: StepId, op: Instance) -> Result<bool, OpError> {
        let mut has_changed = false;
        for (position, ty) in op.outputs().into_iter().enumerate() {
            let output = self[id].outputs[position];
            if ty.checked_bytes().is_none() {
                let name = &self[output].name;
                return Err(OpError::new(format!("`{name}` would be {ty}, which is too large")));
            }
            has_changed |= self[output].ty != ty;
            self[output].ty = ty;
        }
        if let Some(scratch) = self[id].scratch {
            let bytes = op.scratch_bytes(self[id].backend == Backend::Gpu);
            if bytes > self[scratch].ty.bytes() {
                self[scratch].ty.shape = vec![Dim::Fixed(bytes)];
            }
        }
        self[id].operator = Operator::Builtin(op);
        Ok(has_changed)
    }

    /// Drops the steps that are not marked, and what they write. Nothing else may refer to them.
    pub fn retain_steps(&mut self, steps: &[bool]) {
        let is_kept = |writer: Option<StepId>| writer.is_none_or(|step| steps[step.index()]);
        let tensors: Vec<bool> = self.writers().into_iter().map(is_kept).collect();
        self.retain(steps, &tensors);
    }

    /// Drops the steps and tensors that are not marked. Nothing that stays may refer to them.
    pub fn retain(&mut self, steps: &[bool], tensors: &[bool]) {
        let new_steps = self.steps.compact(steps);
        let new_tensors = self.tensors.compact(tensors);
        let renumber = |id: &mut TensorId| {
            *id = TensorId(new_tensors[id.index()].expect("a tensor that is in use stays"));
        };
        for step in &mut self.steps {
            for id in step.after.iter_mut().chain(&mut step.waits).chain(&mut step.waits_previous) {
                *id = StepId(new_steps[id.index()].expect("a step that is awaited stays"));
            }
            step.inputs
                .iter_mut()
                .chain(&mut step.outputs)
                .chain(&mut step.scratch)
                .for_each(renumber);
        }
        for tensor in &mut self.tensors {
            match &mut tensor.place {
                Place::State { next, .. } => renumber(next),
                Place::Alias(alias) => {
                    renumber(&mut alias.of);
                    renumber(&mut alias.home.root);
                    renumber(&mut alias.home.owner);
                }
                Place::Input | Place::Output | Place::Constant(_) | Place::Weight(_) => {}
                Place::Arena(_) => {}
            }
        }
        for (_, id) in &mut self.outputs {
            renumber(id);
        }
    }

    /// Puts step `order[i]` at position `i`.
    pub fn reorder(&mut self, order: &[StepId]) {
        assert_eq!(order.len(), self.steps.len(), "an order lists each step");
        let mut target = inverse(order);
        for step in &mut self.steps {
            for id in step.after.iter_mut().chain(&mut step.waits).chain(&mut step.waits_previous) {
                *id = target[id.index()];
            }
        }
        // Swaps along each cycle, since a second list of steps would double the peak memory.
        for at in 0..target.len() {
            while target[at].index() != at {
                let to = target[at].index();
                self.steps.swap(at, to);
                target.swap(at, to);
            }
        }
    }
}

/// The order that undoes `order`.
pub(crate) fn inverse(order: &[StepId]) -> Vec<StepId> {
    let mut positions = vec![StepId(0); order.len()];
    for (position, step) in order.iter().enumerate() {
        positions[step.index()] = StepId::new(position);
    }
    positions
}

impl<T> Table<T> {
    /// Keeps the marked items, and returns their new positions by their old.
    fn compact(&mut self, keep: &[bool]) -> Vec<Option<u32>> {
        assert_eq!(keep.len(), self.len(), "each item has a mark");
        let mut marks = keep.iter();
        self.0.retain(|_| marks.next() == Some(&true));
        let mut positions = 0..;
        keep.iter().map(|&is_kept| if is_kept { positions.next() } else { None }).collect()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Vec<T>> for Table<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Table<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<'a, T> IntoIterator for &'a Table<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut Table<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter_mut()
    }
}
