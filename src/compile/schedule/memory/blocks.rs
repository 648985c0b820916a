//! What has to be placed: each temporary with its aliases, or each run of them that work in place.

use super::happens_before::HappensBefore;
use crate::{
    compile::schedule::dag::Lists,
    program::{Memory, Place, Program, Step, StepId, TensorId},
};

pub(super) struct Block {
    pub memory: Memory,
    /// With its padding, and not 0.
    pub bytes: u64,
    pub alignment: u64,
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
        Self::joining(program, uses, &overwritten)
    }

    /// Those of a finished plan, whose offsets tell which steps work in place.
    pub fn as_placed(program: &Program) -> Self {
        let mut overwritten = vec![None; program.tensors.len()];
        for step in &program.steps {
            for (output, root) in offers(program, step) {
                if program[output].place == program[root].place {
                    overwritten[output.index()] = Some(root);
                }
            }
        }
        Self::joining(program, uses(program), &overwritten)
    }

    fn joining(program: &Program, uses: Lists<StepId>, overwritten: &[Option<TensorId>]) -> Self {
        let alignments = program.root_alignments();
        let mut list: Vec<Block> = Vec::new();
        let mut of_tensor = vec![None; program.tensors.len()];
        for (writer, step) in program.step_ids().zip(&program.steps) {
            for id in step.written() {
                let alignment = alignments[id.index()];
                let bytes = program.padded_bytes(id, alignment);
                if let Some(block) = overwritten[id.index()].and_then(|old| of_tensor[old.index()])
                {
                    of_tensor[id.index()] = Some(block);
                    let block: &mut Block = &mut list[block];
                    block.last = id;
                    block.bytes = block.bytes.max(bytes);
                    block.alignment = block.alignment.max(alignment);
                } else if arena_bytes(program, id).is_some() {
                    of_tensor[id.index()] = Some(list.len());
                    let memory = program[id].memory;
                    list.push(Block { memory, bytes, alignment, writer, last: id });
                }
            }
        }
        Self { list, of_tensor, uses }
    }

    /// The blocks of one arena.
    pub fn members(&self, memory: Memory) -> Vec<usize> {
        (0..self.list.len()).filter(|&block| self.list[block].memory == memory).collect()
    }

    /// The most bytes that each arena holds at once, if steps run in turn, and each block stays for
    /// `window` steps after its last use.
    pub fn peaks(&self, window: usize) -> [u64; 3] {
        let end = self.list.last().map_or(0, |block| block.writer.index() + 1);
        let mut freed = vec![[0; 3]; end];
        let (mut live, mut peaks, mut now) = ([0u64; 3], [0; 3], 0);
        for (index, block) in self.list.iter().enumerate() {
            for bytes in &freed[now..block.writer.index()] {
                live = std::array::from_fn(|arena| live[arena] - bytes[arena]);
            }
            now = block.writer.index();
            let arena = block.memory as usize;
            live[arena] += block.bytes;
            peaks[arena] = live[arena].max(peaks[arena]);
            let last_use = self.uses(index).last().map_or(now, |step| step.index());
            if let Some(freed) = freed.get_mut(last_use.saturating_add(window)) {
                freed[arena] += block.bytes;
            }
        }
        peaks
    }

    /// The steps, in order, that must finish before a block's bytes are free.
    pub fn uses(&self, block: usize) -> &[StepId] {
        self.uses.get(self.list[block].last.index())
    }
}

/// For each tensor, the steps that write or read it or any alias of it, in order.
pub(super) fn uses(program: &Program) -> Lists<StepId> {
    let pairs = program.steps.iter().enumerate().flat_map(|(index, step)| {
        step.tensors().map(move |tensor| (program.root(tensor).index(), StepId::new(index)))
    });
    Lists::group(program.tensors.len(), pairs)
}

/// The size of a tensor that takes room in an arena.
pub(super) fn arena_bytes(program: &Program, id: TensorId) -> Option<u64> {
    let tensor = &program[id];
    matches!(tensor.place, Place::Arena(_)).then(|| tensor.ty.bytes()).filter(|&bytes| bytes > 0)
}

/// For each tensor, the temporary whose bytes it takes, because its step works in place.
fn overwritten_inputs(
    program: &Program,
    uses: &Lists<StepId>,
    order: HappensBefore,
) -> Vec<Option<TensorId>> {
    let mut overwritten = vec![None; program.tensors.len()];
    let mut is_taken = vec![false; program.tensors.len()];
    let mut decide = |now: StepId, is_done: &dyn Fn(StepId) -> bool| {
        for (output, root) in offers(program, &program[now]) {
            let uses = uses.get(root.index());
            if overwritten[output.index()].is_none()
                && !is_taken[root.index()]
                && uses.last() == Some(&now)
                && uses.iter().all(|&other| other == now || is_done(other))
            {
                overwritten[output.index()] = Some(root);
                is_taken[root.index()] = true;
            }
        }
    };
    if !order.counts_edges {
        for now in program.step_ids() {
            decide(now, &|other| order.is_far(other, now));
        }
    } else if program.steps.iter().any(|step| offers(program, step).next().is_some()) {
        order.sweep.run(|now| decide(now.step, &|other| order.is_done(other, now)));
    }
    overwritten
}

/// Each output that the step can write over a temporary, if that is dead by then, with its root.
pub(super) fn offers<'a>(
    program: &'a Program,
    step: &'a Step,
) -> impl Iterator<Item = (TensorId, TensorId)> + 'a {
    let first_output = step.outputs.first().filter(|_| step.builtin().is_some());
    let by_builtin = step.inputs.iter().filter_map(move |&input| Some((*first_output?, input)));
    let pairs = by_builtin.chain(step.sharing().iter().map(|&sharing| step.shared(sharing)));
    // An output that lies on its `otherwise` costs nothing when its step is skipped.
    let pairs = step.fallbacks().chain(pairs);
    let possible = pairs.filter(|&(output, input)| can_overwrite(program, step, output, input));
    possible.map(|(output, input)| (output, program.root(input)))
}

fn can_overwrite(program: &Program, step: &Step, output: TensorId, input: TensorId) -> bool {
    let (root, bytes) = (program.root(input), arena_bytes(program, output));
    bytes.is_some()
        && bytes == arena_bytes(program, root)
        && bytes == Some(program[input].ty.bytes())
        && program[output].memory == program[root].memory
        && step.may_overwrite(output, input)
        && step.tensors().all(|other| other == input || program.root(other) != root)
}
