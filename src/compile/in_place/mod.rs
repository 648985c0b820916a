//! Settles everything that shares bytes, and orders the steps so that this is safe.
//!
//! A state keeps one address, so its next value must end up there. Each state is first tried with
//! the fewest copies. Where the order that this demands has a cycle, as when two states are each
//! computed from the other, one state on the cycle takes a copy more, and all is tried again.

mod outputs;
mod states;
mod views;

use foldhash::{HashMap, HashSet};

use self::states::Copies;
use crate::{
    Error, ErrorKind, Result,
    ops::{self, Instance, Params},
    program::{
        Backend, FreshNames, Memory, Operator, Place, Program, Step, StepId, Tensor, TensorId,
        hazards::{self, Hazard},
    },
};

/// After this many attempts, every state on a cycle gives way at once, which bounds the time.
const CAREFUL_ATTEMPTS: usize = 16;

pub(super) fn settle(program: &mut Program) -> Result<()> {
    let shares = |tensor: &Tensor| matches!(tensor.place, Place::State { .. } | Place::Alias(_));
    let mut given = HashSet::default();
    let is_placed =
        |&(_, id): &(String, TensorId)| program[id].place == Place::Output && given.insert(id);
    if !program.tensors.iter().any(shares) && program.outputs.iter().all(is_placed) {
        return Ok(());
    }
    let mut least_copies: HashMap<TensorId, Copies> = HashMap::default();
    for attempt in 0.. {
        let mut draft = Draft::new(program);
        let choices = states::place(&mut draft, &least_copies);
        outputs::place(&mut draft);
        let mut draft = draft.program;
        let hazards = hazards::find(&draft).map_err(|hazard| refuse(&draft, hazard))?;
        let cycles = match hazards::order(&draft, &hazards) {
            Ok(order) => {
                add_edges(&mut draft, &hazards);
                draft.reorder(&order);
                *program = draft;
                break;
            }
            Err(cycles) => cycles,
        };
        for cycle in cycles {
            let mut suspects: Vec<_> =
                cycle.iter().filter_map(|step| choices.get(step)).flatten().collect();
            if suspects.is_empty() {
                return Err(refuse(&draft, Hazard::in_cycle(&hazards, &cycle)));
            }
            if attempt < CAREFUL_ATTEMPTS {
                suspects.sort_by_key(|&&(state, more)| (more, draft[state].ty.bytes()));
                suspects.truncate(1);
            }
            for &(state, more) in suspects {
                log::trace!("state `{}` is on a cycle, and takes {more:?}", draft[state].name);
                least_copies.insert(state, more);
            }
        }
    }
    views::drop_steps(program);
    Ok(())
}

fn refuse(program: &Program, hazard: Hazard) -> Error {
    Error::new(ErrorKind::Graph, hazard.refusal(program))
}

/// Makes each writer come `after` the users of the old bytes, unless it reads their results.
fn add_edges(program: &mut Program, hazards: &[Hazard]) {
    let writers = program.writers();
    let mut edges: Vec<(StepId, StepId)> = hazards.iter().map(|it| (it.writer, it.user)).collect();
    edges.sort_unstable();
    edges.dedup();
    for same_writer in edges.chunk_by(|a, b| a.0 == b.0) {
        let step = &mut program[same_writer[0].0];
        let producers = step.inputs.iter().filter_map(|input| writers[input.index()]);
        let mut known: Vec<StepId> = producers.chain(step.after.iter().copied()).collect();
        known.sort_unstable();
        let users = same_writer.iter().map(|&(_, user)| user);
        step.after.extend(users.filter(|user| known.binary_search(user).is_err()));
    }
}

/// One attempt's program. It starts with its outputs as temporaries, so that states choose first.
struct Draft {
    program: Program,
    step_names: FreshNames,
    tensor_names: FreshNames,
}

impl Draft {
    fn new(original: &Program) -> Self {
        let mut program = original.clone();
        for tensor in program.tensors.iter_mut().filter(|it| it.place == Place::Output) {
            tensor.place = Place::Arena(0);
        }
        let nodes = program.steps.iter().flat_map(|step| step.fused.iter().chain([&step.name]));
        Self {
            step_names: FreshNames::new(nodes.map(String::as_str)),
            tensor_names: FreshNames::new(program.tensors.iter().map(|it| it.name.as_str())),
            program,
        }
    }

    /// Adds a step, `base.role`, that copies `from` to a new temporary on the same side.
    fn copy(&mut self, from: TensorId, base: &str, role: &str) -> (StepId, TensorId) {
        let Tensor { ty, memory, alignment, .. } = self.program[from].clone();
        let backend = if memory == Memory::Device { Backend::Gpu } else { Backend::Cpu };
        let builtin = ops::find(ops::COPY).expect("`copy` is built in");
        let op = Instance::new(builtin, Params::new(), vec![ty.clone()], &self.program.dims);
        let op = op.expect("states and outputs are dense, so `copy` takes them");
        let cost_us = (op.cost_us(backend == Backend::Gpu) * 1e3).round() / 1e3;

        let name = self.tensor_names.make(base, role);
        let to =
            self.program.add_tensor(Tensor { alignment, ..Tensor::written_by(backend, name, ty) });
        let mut step = Step::new(self.step_names.make(base, role), Operator::Builtin(op), backend);
        (step.inputs, step.outputs) = (vec![from], vec![to]);
        step.set_cost(cost_us);
        (self.program.add_step(step), to)
    }
}
