//! Proves that an engine which follows a lowered plan keeps the plan's promises:
//!
//! 1. Every step runs once in each iteration, on its own side and stream, and every task gets to
//!    start.
//! 2. A step starts after its waits and the step before it on its stream have finished, whether
//!    device tasks go on streams or as CUDA graphs. A `Mixed` step is not even issued until its
//!    inputs are written, nor any step until its condition is. A device task has one condition.
//! 3. An event is recorded once in an iteration, and before anything waits for it.
//! 4. All device work follows the iteration's start, and the iteration's end covers all its work.
//! 5. A step starts after its `waits_previous` have finished in the iteration before, and a stateful
//!    one after it has itself.
//! 6. An iteration touches a slot's arenas only after the last one there has finished with them.
//!    Its events are safe to record again, since by 1 and 3 every wait for them has been issued.
//!
//! It takes on trust that the plan is [checked](crate::check), that the traits are true of the
//! steps, and that the engine does as [`Lowered`] says.
//!
//! It shares no logic with the lowering, and reads the promises from the plan afresh. It never
//! searches for a path: each promise must be kept by one edge, one event or one watch. So it takes
//! linear time, and may refuse a lowering that is safe by a detour.

mod body;
mod events;
mod flaw;
mod iterations;
mod structure;

use self::{events::DeviceEdges, flaw::Flaw};
use super::{Lowered, StepTraits, TaskId, TaskKind};
use crate::program::{Backend, Program, StepId};

pub(super) fn check(
    program: &Program,
    traits: &[StepTraits],
    lowered: &Lowered,
) -> Result<(), Flaw> {
    let task_of = structure::check(traits, lowered)?;
    let edges = events::check(lowered)?;
    let promises = Promises::of(program);
    for (index, task) in lowered.tasks.iter().enumerate() {
        if task.kind == TaskKind::Device {
            body::check(program, &promises, &task_of, lowered, TaskId::new(index))?;
        }
    }
    check_between_tasks(program, &promises, &task_of, lowered, &edges)?;
    iterations::check(program, traits, &task_of, lowered, &edges)
}

/// The order that the plan promises within an iteration.
struct Promises<'a> {
    program: &'a Program,
    previous_on_stream: Vec<Option<StepId>>,
}

impl<'a> Promises<'a> {
    fn of(program: &'a Program) -> Self {
        let mut latest = vec![None; program.streams as usize];
        let mut previous_on_stream = vec![None; program.steps.len()];
        for (index, step) in program.steps.iter().enumerate() {
            if let Some(stream) = step.stream {
                previous_on_stream[index] = latest[stream.index()].replace(StepId::new(index));
            }
        }
        Self { program, previous_on_stream }
    }

    /// The steps that must finish before `step` starts.
    fn before(&self, step: StepId) -> impl Iterator<Item = StepId> {
        self.program[step].waits.iter().copied().chain(self.previous_on_stream[step.index()])
    }
}

/// Claim 2, for steps of different tasks. A host task runs its own in the plan's order, and
/// `body` sees to a device task's.
fn check_between_tasks(
    program: &Program,
    promises: &Promises,
    task_of: &[TaskId],
    lowered: &Lowered,
    edges: &DeviceEdges,
) -> Result<(), Flaw> {
    let completes_before = |earlier: TaskId, later: TaskId| {
        let task = &lowered.tasks[earlier.index()];
        match task.kind {
            TaskKind::Host | TaskKind::Watch => task.children.binary_search(&later).is_ok(),
            TaskKind::Device => edges.watched.contains(&(earlier, later)),
        }
    };
    let writers = program.writers();
    for (index, step) in program.steps.iter().enumerate() {
        let (later, task) = (StepId::new(index), task_of[index]);
        for earlier in promises.before(later) {
            let other = task_of[earlier.index()];
            let is_kept = other == task
                || completes_before(other, task)
                || edges.queued.contains(&(other, task));
            if !is_kept {
                return Err(Flaw::Unordered { earlier, later });
            }
        }
        if lowered.tasks[task.index()].kind != TaskKind::Device {
            continue;
        }
        if step.when() != program[lowered.tasks[task.index()].steps[0]].when() {
            return Err(Flaw::Misplaced(later));
        }
        let host_inputs = if step.backend == Backend::Mixed { step.operands() } else { &[] };
        for input in host_inputs.iter().copied().chain(step.when()) {
            if let Some(writer) = writers[input.index()]
                && !completes_before(task_of[writer.index()], task)
            {
                return Err(Flaw::IssuedTooSoon { writer, reader: later });
            }
        }
    }
    Ok(())
}
