//! Groups a plan's steps into tasks, and draws the edges between them.
//!
//! A device task is finished as soon as it is issued, so an edge from it orders only driver calls.
//! Where the host needs its result, a watch stands between the two.

use std::collections::BTreeSet;

use super::{Grain, StepTraits, Task, TaskId, TaskKind, precedence::Precedence, segments};
use crate::program::{Program, StepId};

/// The tasks, and which of them writes each of the graph's outputs.
pub(super) fn build(
    program: &Program,
    precedence: &Precedence,
    traits: &[StepTraits],
    grain: Grain,
) -> (Vec<Task>, Vec<TaskId>) {
    let (mut tasks, task_of) = group(program, precedence, traits, grain);
    rank(&mut tasks, precedence);
    defer(&mut tasks, program);
    let mut edges = Edges { watch_of: vec![None; tasks.len()], tasks: &mut tasks };
    connect_within_iteration(&mut edges, &task_of, program, precedence);
    connect_across_iterations(&mut edges, &task_of, program, traits);
    for task in &mut tasks {
        for targets in [&mut task.children, &mut task.next_iteration] {
            targets.sort_unstable();
            targets.dedup();
        }
    }
    // A graph of one kernel is slower to launch than the kernel, unless it is all there is.
    if tasks.len() > 1 {
        for task in &mut tasks {
            if let [only] = task.steps[..] {
                task.replayable &= traits[only.index()].launches_several;
            }
        }
    }
    let writers = program.writers();
    let mut output_tasks = Vec::with_capacity(program.outputs.len());
    for &(_, output) in &program.outputs {
        let writer = writers[program.home(output).owner.index()].expect("an output has a writer");
        tasks[task_of[writer.index()].index()].writes_output = true;
        output_tasks.push(task_of[writer.index()]);
    }
    (tasks, output_tasks)
}

/// Short neighbours on a chain become one task, to save trips to the queue. It stays a small
/// part of the iteration, so that threads still end together.
fn longest_chain_us(traits: &[StepTraits]) -> f64 {
    let total_us: f64 = traits.iter().map(|step| step.cost_us).sum();
    (total_us / 100.0).clamp(10.0, 40.0)
}

/// The host and device tasks, without edges, and the task of each step.
fn group(
    program: &Program,
    precedence: &Precedence,
    traits: &[StepTraits],
    grain: Grain,
) -> (Vec<Task>, Vec<TaskId>) {
    let segment_of = segments::find(program, &precedence.parents, traits);
    let longest_chain_us = longest_chain_us(traits);
    let mut child_count = vec![0u32; traits.len()];
    for parent in precedence.parents.iter().flatten() {
        child_count[parent.index()] += 1;
    }
    // A stateful step stays alone, or its whole chain would take iterations one at a time.
    let may_chain = |step: usize| !traits[step].on_device && !traits[step].stateful;

    let mut tasks: Vec<Task> = Vec::new();
    let mut task_us: Vec<f64> = Vec::new();
    let mut task_of: Vec<TaskId> = Vec::with_capacity(traits.len());
    for (step, own) in traits.iter().enumerate() {
        // Each of these is `None` for the step that opens the task.
        let existing_task = if grain == Grain::Whole {
            debug_assert!(!own.on_device);
            task_of.first().copied()
        } else if let Some(first) = segment_of[step] {
            task_of.get(first.index()).copied()
        } else if let [parent] = precedence.parents[step][..]
            && child_count[parent.index()] == 1
            && may_chain(parent.index())
            && may_chain(step)
            && program[parent].priority == program.steps[step].priority
            && task_us[task_of[parent.index()].index()] + own.cost_us <= longest_chain_us
        {
            Some(task_of[parent.index()])
        } else {
            None
        };
        let id = existing_task.unwrap_or(TaskId::new(tasks.len()));
        if existing_task.is_none() {
            let kind = if own.on_device { TaskKind::Device } else { TaskKind::Host };
            tasks.push(Task { replayable: segment_of[step].is_some(), ..Task::new(kind) });
            task_us.push(0.0);
        }
        tasks[id.index()].steps.push(StepId::new(step));
        task_us[id.index()] += own.cost_us;
        task_of.push(id);
    }
    (tasks, task_of)
}

/// Host tasks go by their distance from the end, and device tasks in the plan's order.
fn rank(tasks: &mut [Task], precedence: &Precedence) {
    let urgency = |task: &Task| match task.kind {
        TaskKind::Host => precedence.tail_us[task.steps[0].index()],
        TaskKind::Device | TaskKind::Watch => 0.0,
    };
    let mut sorted: Vec<&mut Task> = tasks.iter_mut().collect();
    sorted.sort_by(|a, b| urgency(b).total_cmp(&urgency(a)));
    for (rank, task) in sorted.into_iter().enumerate() {
        task.rank = rank as u32;
    }
}

/// Has each host task yield to those of a higher priority, in any iteration.
fn defer(tasks: &mut [Task], program: &Program) {
    let priority = |task: &Task| program[task.steps[0]].priority();
    let is_on_host = |task: &Task| task.kind == TaskKind::Host;
    let priorities: BTreeSet<i8> = tasks.iter().filter(|it| is_on_host(it)).map(priority).collect();
    for task in tasks.iter_mut().filter(|task| is_on_host(task)) {
        task.deferral = priorities.range(priority(task) + 1..).count() as u8;
    }
}

fn connect_within_iteration(
    edges: &mut Edges,
    task_of: &[TaskId],
    program: &Program,
    precedence: &Precedence,
) {
    let writers = program.writers();
    for (index, step) in program.steps.iter().enumerate() {
        let child = task_of[index];
        let on_host = edges.tasks[child.index()].kind == TaskKind::Host;
        for parent in &precedence.parents[index] {
            if on_host {
                edges.add_after_completion(task_of[parent.index()], child);
            } else {
                edges.add(task_of[parent.index()], child);
            }
        }
        if !on_host {
            for writer in step.read_at_issue().filter_map(|input| writers[input.index()]) {
                edges.add_after_completion(task_of[writer.index()], child);
            }
        }
    }
}

struct Edges<'a> {
    tasks: &'a mut Vec<Task>,
    /// For each device task, its watch if it has one yet.
    watch_of: Vec<Option<TaskId>>,
}

impl Edges<'_> {
    fn add(&mut self, parent: TaskId, child: TaskId) {
        if parent != child {
            self.tasks[parent.index()].children.push(child);
        }
    }

    /// Makes `child` wait until `parent`'s work is done, and not only issued.
    fn add_after_completion(&mut self, parent: TaskId, child: TaskId) {
        let completion = self.completion(parent);
        self.add(completion, child);
    }

    /// The task that is finished when the work of `task` is done.
    fn completion(&mut self, task: TaskId) -> TaskId {
        match self.tasks[task.index()].kind {
            TaskKind::Device => self.watch(task),
            TaskKind::Host | TaskKind::Watch => task,
        }
    }

    fn watch(&mut self, watched: TaskId) -> TaskId {
        if let Some(watch) = self.watch_of[watched.index()] {
            return watch;
        }
        let watch = TaskId::new(self.tasks.len());
        self.tasks.push(Task::new(TaskKind::Watch));
        self.watch_of[watched.index()] = Some(watch);
        self.add(watched, watch);
        watch
    }
}

/// A step follows its `waits_previous` in the iteration before, and a stateful one follows itself.
fn connect_across_iterations(
    edges: &mut Edges,
    task_of: &[TaskId],
    program: &Program,
    traits: &[StepTraits],
) {
    for step in program.step_ids() {
        let later = task_of[step.index()];
        let itself = traits[step.index()].stateful.then_some(&step);
        for earlier in program[step].waits_previous.iter().chain(itself) {
            let mut earlier = task_of[earlier.index()];
            if edges.tasks[later.index()].kind == TaskKind::Host {
                earlier = edges.completion(earlier);
            }
            edges.tasks[earlier.index()].next_iteration.push(later);
        }
    }
}
