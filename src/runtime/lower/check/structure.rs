//! Every step is in one task of the right kind, and every task gets to start.

use super::flaw::Flaw;
use crate::{
    program::StepId,
    runtime::lower::{Lowered, StepTraits, Task, TaskId, TaskKind},
};

/// Returns the task of each step.
pub(super) fn check(traits: &[StepTraits], lowered: &Lowered) -> Result<Vec<TaskId>, Flaw> {
    let mut task_of = vec![None; traits.len()];
    for (index, task) in lowered.tasks.iter().enumerate() {
        let id = TaskId::new(index);
        if !task.steps.is_sorted() || index >= lowered.scripts.len() {
            return Err(Flaw::Malformed(id));
        }
        for &step in &task.steps {
            let own = traits[step.index()];
            let kind = if own.on_device { TaskKind::Device } else { TaskKind::Host };
            let is_repeated = task_of[step.index()].replace(id).is_some();
            if is_repeated || task.kind != kind || (task.replayable && !own.replayable) {
                return Err(Flaw::Misplaced(step));
            }
        }
    }
    if has_cycle(&lowered.tasks) {
        return Err(Flaw::Cycle);
    }
    let placed = |step: usize| task_of[step].ok_or(Flaw::Misplaced(StepId::new(step)));
    (0..traits.len()).map(placed).collect()
}

/// Kahn's algorithm. Edges to the next iteration only lead forwards, so they close no cycle.
fn has_cycle(tasks: &[Task]) -> bool {
    let mut parents = vec![0u32; tasks.len()];
    for child in tasks.iter().flat_map(|task| &task.children) {
        parents[child.index()] += 1;
    }
    let mut ready: Vec<usize> = (0..tasks.len()).filter(|&task| parents[task] == 0).collect();
    let mut started = 0;
    while let Some(task) = ready.pop() {
        started += 1;
        for child in &tasks[task].children {
            parents[child.index()] -= 1;
            if parents[child.index()] == 0 {
                ready.push(child.index());
            }
        }
    }
    started < tasks.len()
}
