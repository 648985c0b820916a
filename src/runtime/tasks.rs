//! Groups a plan's steps into tasks, the units that threads take and readiness counts.
//!
//! A host task is finished when its steps are, and a device task as soon as it is *issued*: CUDA
//! orders the rest. Where the host needs a device task's result, a watch stands between them.

use super::segments;
use crate::program::{Backend, Program, StepId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TaskId(u32);

impl TaskId {
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Host,
    Device,
    /// Waits until a device task has finished on the device.
    Watch,
}

pub(super) struct Task {
    pub lane: Lane,
    /// In the plan's order.
    pub steps: Vec<StepId>,
    pub children: Vec<TaskId>,
    /// Lower is more urgent.
    pub rank: u32,
    /// Whether iterations must pass through it one at a time, in order.
    pub stateful: bool,
    pub replayable: bool,
}

impl Task {
    pub fn new(lane: Lane) -> Self {
        let (steps, children) = (Vec::new(), Vec::new());
        Self { lane, steps, children, rank: 0, stateful: false, replayable: false }
    }
}

/// What grouping needs to know of a bound step.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub on_device: bool,
    pub stateful: bool,
    pub replayable: bool,
    /// Whether it is known to queue more than one kernel.
    pub launches_several: bool,
    pub cost_us: f64,
}

/// The order that the plan enforces.
pub(super) struct Order {
    /// For each step, its waits and the step before it on its stream.
    pub parents: Vec<Vec<StepId>>,
    /// For each step, the cost of the longest path that starts with it.
    tail_us: Vec<f64>,
}

impl Order {
    pub fn new(program: &Program, traits: &[Traits]) -> Self {
        let mut latest = vec![None; program.streams as usize];
        let parents: Vec<Vec<StepId>> = (program.steps.iter().enumerate())
            .map(|(index, step)| {
                let before =
                    step.stream.and_then(|s| latest[s.index()].replace(StepId::new(index)));
                step.waits.iter().copied().chain(before).collect()
            })
            .collect();
        let mut tail_us = vec![0.0f64; parents.len()];
        for step in (0..parents.len()).rev() {
            tail_us[step] += traits[step].cost_us;
            for parent in &parents[step] {
                tail_us[parent.index()] = tail_us[parent.index()].max(tail_us[step]);
            }
        }
        Self { parents, tail_us }
    }
}

/// How finely host steps are grouped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grain {
    /// One task, where sharing an iteration out would cost more than it saves.
    Whole,
    Steps,
}

/// Short neighbours on a chain become one task, to save trips to the queue. It stays a small
/// part of the iteration, so that threads still end together.
fn longest_chain_us(traits: &[Traits]) -> f64 {
    (traits.iter().map(|step| step.cost_us).sum::<f64>() / 100.0).clamp(10.0, 40.0)
}

pub(super) fn group(
    program: &Program,
    order: &Order,
    traits: &[Traits],
    grain: Grain,
) -> Vec<Task> {
    let segment_of = segments::find(&order.parents, traits);
    let chain_us = longest_chain_us(traits);
    let mut child_count = vec![0u32; traits.len()];
    order.parents.iter().flatten().for_each(|parent| child_count[parent.index()] += 1);

    let mut tasks: Vec<Task> = Vec::new();
    let mut task_of: Vec<TaskId> = Vec::with_capacity(traits.len());
    let mut task_us: Vec<f64> = Vec::new();
    for (step, own) in traits.iter().enumerate() {
        let joins = match (segment_of[step], &order.parents[step][..]) {
            _ if grain == Grain::Whole => task_of.first().copied(),
            (Some(first), _) => task_of.get(first.index()).copied(),
            (None, &[parent]) if !own.on_device && child_count[parent.index()] == 1 => {
                Some(task_of[parent.index()]).filter(|id| {
                    let chain = &tasks[id.index()];
                    let plain = chain.lane == Lane::Host && !chain.stateful && !own.stateful;
                    plain && task_us[id.index()] + own.cost_us <= chain_us
                })
            }
            _ => None,
        };
        let id = joins.unwrap_or_else(|| {
            let lane = if own.on_device { Lane::Device } else { Lane::Host };
            tasks.push(Task { replayable: segment_of[step].is_some(), ..Task::new(lane) });
            task_us.push(0.0);
            TaskId::new(tasks.len() - 1)
        });
        tasks[id.index()].steps.push(StepId::new(step));
        tasks[id.index()].stateful |= own.stateful;
        task_us[id.index()] += own.cost_us;
        task_of.push(id);
    }
    rank(&mut tasks, order);
    connect(&mut tasks, &task_of, program, order);
    // A graph of one kernel is slower to launch than the kernel, unless it is all there is.
    if tasks.len() > 1 {
        for task in &mut tasks {
            let launches_several = |step: &StepId| traits[step.index()].launches_several;
            task.replayable &= task.steps.len() > 1 || task.steps.iter().any(launches_several);
        }
    }
    tasks
}

/// Host tasks go by their distance from the end, and device tasks in the plan's order.
fn rank(tasks: &mut [Task], order: &Order) {
    let urgency = |task: &Task| match task.lane {
        Lane::Host => order.tail_us[task.steps[0].index()],
        _ => 0.0,
    };
    let mut sorted: Vec<&mut Task> = tasks.iter_mut().collect();
    sorted.sort_by(|a, b| urgency(b).total_cmp(&urgency(a)));
    (0..).zip(sorted).for_each(|(rank, task)| task.rank = rank);
}

fn connect(tasks: &mut Vec<Task>, task_of: &[TaskId], program: &Program, order: &Order) {
    let writers = program.writers();
    let mut watch_of = vec![None; tasks.len()];
    for (index, step) in program.steps.iter().enumerate() {
        let child = task_of[index];
        let on_host = tasks[child.index()].lane == Lane::Host;
        // A Mixed step may read its inputs on the host while it is being issued.
        let read_on_host =
            step.inputs.iter().filter(|_| !on_host && step.backend == Backend::Mixed);
        let finished_first = read_on_host.filter_map(|input| Some((writers[input.index()]?, true)));
        let parents = order.parents[index].iter().map(|&parent| (parent, on_host));
        for (parent, must_finish) in parents.chain(finished_first) {
            let mut parent = task_of[parent.index()];
            if must_finish && tasks[parent.index()].lane == Lane::Device {
                parent = *watch_of[parent.index()].get_or_insert_with(|| {
                    let watch = TaskId::new(tasks.len());
                    tasks.push(Task::new(Lane::Watch));
                    tasks[parent.index()].children.push(watch);
                    watch
                });
            }
            if parent != child {
                tasks[parent.index()].children.push(child);
            }
        }
    }
    for task in tasks {
        task.children.sort_unstable();
        task.children.dedup();
    }
}
