//! The driver calls that issue each device task, worked out once.

use foldhash::{HashMap, HashSet};

use super::tasks::{Lane, Order, Task, TaskId};
use crate::{
    cuda::EventKind,
    program::{Program, StepId, StreamId},
};

/// A position among a slot's events. A wait binds to the latest record, so slots share none.
#[derive(Clone, Copy)]
pub(super) struct EventId(pub usize);

#[derive(Clone, Copy)]
pub(super) enum Command {
    Wait(StreamId, EventId),
    Record(StreamId, EventId),
    Launch(StreamId, StepId),
}

/// To other tasks, a device task is one piece of work on its lead stream.
pub(super) struct Script {
    pub lead: StreamId,
    pub waits: Vec<EventId>,
    /// Forks from the lead and rejoins it, and so can become a CUDA graph.
    pub body: Vec<Command>,
    /// Recorded after the body. For a watch, the event that it waits for.
    pub done: Option<EventId>,
}

#[derive(Default)]
pub(super) struct Scripts {
    /// For each task; a host task's is empty.
    pub of_task: Vec<Script>,
    pub events: Vec<EventKind>,
    /// Every piece of an iteration's device work follows something on one of these.
    pub first_streams: Vec<StreamId>,
    /// When its tasks and these events have finished, so has the iteration.
    pub last_events: Vec<EventId>,
}

impl Scripts {
    /// If `host_works`, threads that wait for the device sleep, and leave it their cores.
    pub fn new(program: &Program, order: &Order, tasks: &[Task], host_works: bool) -> Self {
        let mut scripts = Self::default();
        for task in tasks {
            let steps = if task.lane == Lane::Device { &task.steps[..] } else { &[] };
            let lead = busiest_stream(program, steps);
            let body = scripts.body(program, order, steps, lead);
            scripts.of_task.push(Script { lead, waits: Vec::new(), body, done: None });
        }

        let mut follows_device = vec![false; tasks.len()];
        let on_device = || tasks.iter().enumerate().filter(|(_, task)| task.lane == Lane::Device);
        for (index, task) in on_device() {
            let lead = scripts.of_task[index].lead;
            let lane = |child: &TaskId| tasks[child.index()].lane;
            let elsewhere = |child: &TaskId| scripts.of_task[child.index()].lead != lead;
            let waiters: Vec<TaskId> = (task.children.iter().copied())
                .filter(|child| lane(child) == Lane::Watch || elsewhere(child))
                .collect();
            task.children.iter().for_each(|child| follows_device[child.index()] = true);
            let last = task.children.is_empty();
            if waiters.is_empty() && !last {
                continue;
            }
            let sleeps = host_works && (last || waiters.iter().any(|it| lane(it) == Lane::Watch));
            let done = scripts.event(if sleeps { EventKind::Sleep } else { EventKind::Order });
            scripts.of_task[index].done = Some(done);
            scripts.last_events.extend(last.then_some(done));
            for waiter in waiters {
                let script = &mut scripts.of_task[waiter.index()];
                match lane(&waiter) {
                    Lane::Watch => (script.lead, script.done) = (lead, Some(done)),
                    _ => script.waits.push(done),
                }
            }
        }
        let first = on_device().filter(|&(index, _)| !follows_device[index]);
        scripts.first_streams = first.map(|(index, _)| scripts.of_task[index].lead).collect();
        scripts.first_streams.sort_unstable();
        scripts.first_streams.dedup();
        scripts
    }

    fn event(&mut self, kind: EventKind) -> EventId {
        self.events.push(kind);
        EventId(self.events.len() - 1)
    }

    fn body(
        &mut self,
        program: &Program,
        order: &Order,
        steps: &[StepId],
        lead: StreamId,
    ) -> Vec<Command> {
        let stream = |step: StepId| program[step].stream.unwrap_or(lead);
        let inner_parents = |step: StepId| {
            order.parents[step.index()].iter().copied().filter(|it| steps.binary_search(it).is_ok())
        };
        let mut followed = HashSet::default();
        let mut events = HashMap::default();
        for &step in steps {
            for parent in inner_parents(step) {
                followed.insert(parent);
                if stream(parent) != stream(step) {
                    events.entry(parent).or_insert_with(|| self.event(EventKind::Order));
                }
            }
        }
        let forks = |step: StepId| stream(step) != lead && inner_parents(step).next().is_none();
        let fork = steps.iter().any(|&step| forks(step)).then(|| self.event(EventKind::Order));
        let mut body: Vec<Command> =
            fork.map(|fork| Command::Record(lead, fork)).into_iter().collect();
        let mut joins = Vec::new();
        for &step in steps {
            let own = stream(step);
            let waits = inner_parents(step).filter(|&it| stream(it) != own).map(|it| events[&it]);
            let waits = waits.chain(fork.filter(|_| forks(step)));
            body.extend(waits.map(|event| Command::Wait(own, event)));
            body.push(Command::Launch(own, step));
            let join =
                (own != lead && !followed.contains(&step)).then(|| self.event(EventKind::Order));
            body.extend(
                events.get(&step).copied().or(join).map(|event| Command::Record(own, event)),
            );
            joins.extend(join.map(|event| Command::Wait(lead, event)));
        }
        body.extend(joins);
        body
    }
}

/// Leading on the busiest stream leaves those of the copies free for other iterations.
fn busiest_stream(program: &Program, steps: &[StepId]) -> StreamId {
    let mut load = std::collections::BTreeMap::new();
    for step in steps.iter().map(|&step| &program[step]) {
        *load.entry(step.stream).or_insert(0.0) += step.cost_us;
    }
    let busiest = load.into_iter().max_by(|a, b| f64::total_cmp(&a.1, &b.1));
    busiest.and_then(|(stream, _)| stream).unwrap_or(StreamId(0))
}
