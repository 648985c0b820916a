//! Who comes before whom in a plan, and who shares memory with whom.

use std::collections::BTreeMap;

use crate::{
    plan::model::{self, Timeline},
    program::{Place, Program, StepId, TensorId},
};

/// A step that must finish first: the writer of an input, or one named in `after`.
#[derive(Clone, Copy)]
pub(super) struct Dependency {
    pub on: StepId,
    pub tensor: Option<TensorId>,
}

pub(super) struct Relations<'a> {
    pub program: &'a Program,
    writers: Vec<Option<StepId>>,
    readers: Vec<Vec<StepId>>,
    previous: Vec<Option<StepId>>,
}

impl<'a> Relations<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut readers = vec![Vec::new(); program.tensors.len()];
        let mut latest = vec![None; program.streams as usize];
        let mut previous = Vec::with_capacity(program.steps.len());
        for id in step_ids(program) {
            for input in &program[id].inputs {
                readers[program.root(*input).index()].push(id);
            }
            previous.push(program[id].stream.and_then(|it| latest[it.index()].replace(id)));
        }
        readers.iter_mut().for_each(Vec::dedup);
        Self { program, writers: program.writers(), readers, previous }
    }

    pub fn writer(&self, tensor: TensorId) -> Option<StepId> {
        self.writers[tensor.index()]
    }

    /// The steps whose end frees a tensor: its readers and those of its aliases, in issue order, or
    /// else its writer.
    pub fn last_users(&self, tensor: TensorId) -> &[StepId] {
        match self.readers[self.program.root(tensor).index()].as_slice() {
            [] => self.writers[tensor.index()].as_slice(),
            readers => readers,
        }
    }

    /// The step before this one on its stream.
    pub fn previous(&self, step: StepId) -> Option<StepId> {
        self.previous[step.index()]
    }

    pub fn dependencies(&self, step: StepId) -> impl Iterator<Item = Dependency> {
        let step = &self.program[step];
        let data = (step.inputs.iter())
            .filter_map(|&input| Some(Dependency { on: self.writer(input)?, tensor: Some(input) }));
        data.chain(step.after.iter().map(|&on| Dependency { on, tensor: None }))
    }

    /// The steps that the runtime makes this one follow directly.
    pub fn enforced(&self, step: StepId) -> impl Iterator<Item = StepId> {
        self.previous(step).into_iter().chain(self.program[step].waits.iter().copied())
    }
}

/// What is worked out once for a plan.
pub(super) struct Facts<'a> {
    pub relations: Relations<'a>,
    pub timeline: Timeline,
    /// See [`previous_holders`].
    pub holders: Vec<Vec<TensorId>>,
}

impl<'a> Facts<'a> {
    pub fn of(program: &'a Program) -> Self {
        let (relations, holders) = (Relations::new(program), previous_holders(program));
        Self { relations, timeline: model::timeline(program), holders }
    }
}

pub(super) fn step_ids(program: &Program) -> impl DoubleEndedIterator<Item = StepId> + use<> {
    (0..program.steps.len()).map(StepId::new)
}

pub(super) fn views_without_steps(program: &Program) -> Vec<TensorId> {
    let mut has_step = vec![false; program.tensors.len()];
    for output in program.steps.iter().flat_map(|step| &step.outputs) {
        has_step[output.index()] = true;
    }
    program.tensor_ids().filter(|&id| program.is_view(id) && !has_step[id.index()]).collect()
}

/// For each tensor, the tensors that last held any of its bytes.
fn previous_holders(program: &Program) -> Vec<Vec<TensorId>> {
    let mut holders = vec![Vec::new(); program.tensors.len()];
    // In each arena, from the start of a range to its end and its latest tensor.
    let mut arenas: [BTreeMap<u64, (u64, TensorId)>; 3] = Default::default();
    for id in program.steps.iter().flat_map(|step| step.written()) {
        let tensor = &program[id];
        let Place::Arena(start) = tensor.place else { continue };
        let end = start + tensor.ty.bytes();
        if start == end {
            continue;
        }
        let (ranges, found) = (&mut arenas[tensor.memory as usize], &mut holders[id.index()]);
        while let Some((&from, &(to, holder))) = ranges.range(..end).next_back()
            && to > start
        {
            ranges.remove(&from);
            ranges.extend((from < start).then_some((from, (start, holder))));
            ranges.extend((to > end).then_some((end, (to, holder))));
            found.push(holder);
        }
        ranges.insert(start, (end, id));
        found.sort_unstable();
        found.dedup();
    }
    holders
}
