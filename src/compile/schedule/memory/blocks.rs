//! What has to be placed: each temporary, or each run of them that work in place.

use super::happens_before::HappensBefore;
use crate::{
    compile::schedule::dag::Lists,
    program::{ALIGNMENT, Memory, Place, Program, Step, StepId, TensorId},
};

pub(super) struct Block {
    pub memory: Memory,
    /// A multiple of the alignment, and not 0.
    pub bytes: u64,
    pub writer: StepId,
    /// Its last tensor, whose uses end its life.
    last: TensorId,
}

pub(super) struct Blocks {
    /// In order of their writers.
    pub list: Vec<Block>,
    /// For each tensor that takes room in an arena, its index in `list`.
    pub of_tensor: Vec<Option<usize>>,
    uses: Lists<StepId>,
}

impl Blocks {
    pub fn new(program: &Program, order: HappensBefore) -> Self {
        let uses = uses(program);
        let overwritten = overwritten_inputs(program, &uses, order);
        let mut list: Vec<Block> = Vec::new();
        let mut of_tensor = vec![None; program.tensors.len()];
        for (writer, step) in order.sweep.dag.steps().zip(&program.steps) {
            let mut taken = overwritten[writer.index()];
            for id in step.written() {
                if let Some(block) = taken.take().and_then(|input| of_tensor[input.index()]) {
                    of_tensor[id.index()] = Some(block);
                    let block: &mut Block = &mut list[block];
                    block.last = id;
                } else if let Some(bytes) = arena_bytes(program, id) {
                    of_tensor[id.index()] = Some(list.len());
                    let bytes = bytes.next_multiple_of(ALIGNMENT);
                    list.push(Block { memory: program[id].memory, bytes, writer, last: id });
                }
            }
        }
        Self { list, of_tensor, uses }
    }

    /// The blocks of one arena.
    pub fn members(&self, memory: Memory) -> Vec<usize> {
        (0..self.list.len()).filter(|&block| self.list[block].memory == memory).collect()
    }

    /// The steps, in order, that must finish before a block's bytes are free.
    pub fn uses(&self, block: usize) -> &[StepId] {
        self.uses.get(self.list[block].last.index())
    }
}

/// For each tensor, the steps that write or read it, in order.
pub(super) fn uses(program: &Program) -> Lists<StepId> {
    let pairs = program.steps.iter().enumerate().flat_map(|(index, step)| {
        step.tensors().map(move |tensor| (tensor.index(), StepId::new(index)))
    });
    Lists::group(program.tensors.len(), pairs)
}

/// The size of a tensor that takes room in an arena.
pub(super) fn arena_bytes(program: &Program, id: TensorId) -> Option<u64> {
    let tensor = &program[id];
    matches!(tensor.place, Place::Arena(_)).then(|| tensor.ty.bytes()).filter(|&bytes| bytes > 0)
}

/// For each step, the input whose bytes its first output takes.
fn overwritten_inputs(
    program: &Program,
    uses: &Lists<StepId>,
    order: HappensBefore,
) -> Vec<Option<TensorId>> {
    let mut overwritten = vec![None; program.steps.len()];
    if program.steps.iter().all(|step| step.builtin().is_none()) {
        return overwritten;
    }
    order.sweep.run(|now| {
        let step = &program[now.step];
        overwritten[now.step.index()] = step.inputs.iter().copied().find(|&input| {
            let uses = uses.get(input.index());
            uses.last() == Some(&now.step)
                && can_overwrite(program, step, input)
                && uses.iter().all(|&other| other == now.step || order.is_done(other, now))
        });
    });
    overwritten
}

fn can_overwrite(program: &Program, step: &Step, input: TensorId) -> bool {
    let alike = |&output: &TensorId| {
        let bytes = arena_bytes(program, output);
        bytes.is_some()
            && bytes == arena_bytes(program, input)
            && program[output].memory == program[input].memory
    };
    step.outputs.first().is_some_and(alike) && step.may_overwrite(input)
}
