//! Steps that run only while a Bool scalar is true.
//!
//! A skipped step still has its place in the order, and writes its outputs: each is a copy of a
//! tensor, or zero. What it may read for that stands among its inputs, so one order and one
//! placement are right on both paths.
//!
//! ```text
//! inputs   [ operands ... | when | otherwise ... ]
//! ```

use super::{Program, Step, TensorId, step::Condition};

impl Step {
    /// `otherwise` has, for each output, the tensor that it equals when skipped, or none for zero.
    pub fn set_condition(&mut self, when: TensorId, otherwise: &[Option<TensorId>]) {
        let operands = self.operands().len();
        self.inputs.truncate(operands);
        self.inputs.push(when);
        self.inputs.extend(otherwise.iter().flatten());
        let mut has_otherwise: Vec<bool> = otherwise.iter().map(Option::is_some).collect();
        has_otherwise.resize(self.outputs.len(), false);
        self.condition = Some(Box::new(Condition { operands, has_otherwise }));
    }

    /// The inputs that its operator is given.
    pub fn operands(&self) -> &[TensorId] {
        &self.inputs[..self.condition.as_ref().map_or(self.inputs.len(), |it| it.operands)]
    }

    pub fn set_operands(&mut self, mut operands: Vec<TensorId>) {
        let count = operands.len();
        operands.extend(&self.inputs[self.operands().len()..]);
        self.inputs = operands;
        if let Some(condition) = &mut self.condition {
            condition.operands = count;
        }
    }

    /// The Bool scalar that must be true for it to run. The host reads that.
    pub fn when(&self) -> Option<TensorId> {
        self.condition.as_ref().map(|condition| self.inputs[condition.operands])
    }

    /// For each output, the position among the inputs of what it equals when the step is skipped.
    /// It is empty without a condition.
    pub fn otherwise_positions(&self) -> impl Iterator<Item = Option<usize>> {
        let mut last = self.operands().len();
        let marks = self.condition.iter().flat_map(|condition| &condition.has_otherwise);
        marks.map(move |&has_one| {
            last += usize::from(has_one);
            has_one.then_some(last)
        })
    }

    /// As [`Self::otherwise_positions`], with the tensors.
    pub fn otherwise(&self) -> impl Iterator<Item = Option<TensorId>> {
        self.otherwise_positions().map(|position| Some(self.inputs[position?]))
    }

    /// Each output that has an `otherwise`, with that.
    pub fn fallbacks(&self) -> impl Iterator<Item = (TensorId, TensorId)> {
        let pairs = self.outputs.iter().zip(self.otherwise());
        pairs.filter_map(|(&output, otherwise)| Some((output, otherwise?)))
    }

    /// What the host reads in order to issue this device step: a `Mixed` one's inputs, and `when`.
    #[cfg(feature = "runtime")]
    pub fn read_at_issue(&self) -> impl Iterator<Item = TensorId> {
        let operands = if self.backend == super::Backend::Mixed { self.operands() } else { &[] };
        operands.iter().copied().chain(self.when())
    }
}

impl Program {
    /// For each tensor, whether anything sees its value when its writer is skipped. Those that
    /// are read only under the same condition need not be written then. Steps must be in order.
    pub fn seen_when_skipped(&self) -> Vec<bool> {
        let mut is_seen = vec![false; self.tensors.len()];
        let writers = self.writers();
        let results = self.outputs.iter().map(|&(_, id)| id);
        for id in results.chain(self.states().map(|(_, next)| next)) {
            is_seen[self.home(id).owner.index()] = true;
        }
        for step in self.steps.iter().rev().filter(|step| !step.only_makes_views()) {
            for &input in step.operands() {
                let owner = self.home(input).owner.index();
                let written_when = writers[owner].and_then(|writer| self[writer].when());
                is_seen[owner] |= written_when != step.when();
            }
            if let Some(when) = step.when() {
                is_seen[self.home(when).owner.index()] = true;
            }
            for (output, otherwise) in step.fallbacks() {
                is_seen[self.home(otherwise).owner.index()] |= is_seen[output.index()];
            }
        }
        is_seen
    }
}
