//! The driver calls that issue each device task, worked out once.
//!
//! A task's steps keep the streams that the plan gave them, but the task begins and ends on one of
//! them, its lead. So other tasks need only one event to follow it, and it is the same to them
//! whether its body went on streams or as a CUDA graph. For `a` on stream 0 beside `b` on stream 1:
//!
//! ```text
//! stream 0 (lead)   wait parents ─ record fork ─ launch a ─────── wait join ─ record done
//! stream 1                         wait fork ─── launch b ─ record join
//!                                 └──────────────── body ───────────────────┘
//! ```

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{
    CarriedId, Command, EventId, HostWait, Script, Task, TaskKind, precedence::Precedence,
};
use crate::program::{Program, StepId, StreamId};

/// The fields of [`Lowered`](super::Lowered) that have these names.
#[derive(Default)]
pub(super) struct Scripts {
    pub scripts: Vec<Script>,
    pub events: Vec<HostWait>,
    pub carried_events: usize,
    pub first_streams: Vec<StreamId>,
    pub last_events: Vec<EventId>,
}

pub(super) fn build(
    program: &Program,
    precedence: &Precedence,
    tasks: &[Task],
    host_wait: HostWait,
) -> Scripts {
    let mut all = Scripts::default();
    for task in tasks {
        let (lead, body) = match task.kind {
            TaskKind::Device => {
                let lead = busiest_stream(program, &task.steps);
                (lead, all.body(program, precedence, &task.steps, lead))
            }
            TaskKind::Host | TaskKind::Watch => (StreamId(0), Vec::new()),
        };
        all.scripts.push(Script {
            lead,
            waits: Vec::new(),
            carried_waits: Vec::new(),
            carried_done: None,
            body,
            done: None,
        });
    }
    for (index, task) in tasks.iter().enumerate() {
        if task.kind == TaskKind::Device {
            all.connect_to_children(tasks, index, host_wait);
            all.connect_to_next_iteration(tasks, index);
        }
    }
    all.find_first_streams(tasks);
    all
}

impl Scripts {
    fn new_event(&mut self, host_wait: HostWait) -> EventId {
        self.events.push(host_wait);
        EventId(self.events.len() - 1)
    }

    /// Gives a device task a `done` event, unless its lead stream orders all that follows it.
    fn connect_to_children(&mut self, tasks: &[Task], parent: usize, host_wait: HostWait) {
        let lead = self.scripts[parent].lead;
        let (mut watches, mut on_other_streams) = (Vec::new(), Vec::new());
        for child in tasks[parent].children.iter().map(|child| child.index()) {
            match tasks[child].kind {
                TaskKind::Watch => watches.push(child),
                TaskKind::Device if self.scripts[child].lead == lead => {}
                TaskKind::Device => on_other_streams.push(child),
                TaskKind::Host => unreachable!("the host follows a device task through a watch"),
            }
        }
        let is_last = tasks[parent].children.is_empty();
        let host_awaits_it = is_last || !watches.is_empty();
        if !host_awaits_it && on_other_streams.is_empty() && !tasks[parent].writes_output {
            return;
        }

        let done = self.new_event(if host_awaits_it { host_wait } else { HostWait::Spin });
        self.scripts[parent].done = Some(done);
        if is_last {
            self.last_events.push(done);
        }
        for watch in watches {
            self.scripts[watch].lead = lead;
            self.scripts[watch].done = Some(done);
        }
        for child in on_other_streams {
            self.scripts[child].waits.push(done);
        }
    }

    /// Likewise for the device tasks that follow it in the next iteration.
    fn connect_to_next_iteration(&mut self, tasks: &[Task], earlier: usize) {
        for later in tasks[earlier].next_iteration.iter().map(|later| later.index()) {
            if self.scripts[later].lead == self.scripts[earlier].lead {
                continue;
            }
            let event = *self.scripts[earlier].carried_done.get_or_insert_with(|| {
                self.carried_events += 1;
                CarriedId(self.carried_events - 1)
            });
            self.scripts[later].carried_waits.push(event);
        }
    }

    /// The lead streams of the device tasks that follow no other.
    fn find_first_streams(&mut self, tasks: &[Task]) {
        let mut follows_device_task = vec![false; tasks.len()];
        for task in tasks.iter().filter(|task| task.kind == TaskKind::Device) {
            for child in &task.children {
                follows_device_task[child.index()] = true;
            }
        }
        for (index, task) in tasks.iter().enumerate() {
            if task.kind == TaskKind::Device && !follows_device_task[index] {
                self.first_streams.push(self.scripts[index].lead);
            }
        }
        self.first_streams.sort_unstable();
        self.first_streams.dedup();
    }

    fn body(
        &mut self,
        program: &Program,
        precedence: &Precedence,
        steps: &[StepId],
        lead: StreamId,
    ) -> Vec<Command> {
        debug_assert!(steps.is_sorted());
        let stream_of = |step: StepId| program[step].stream.expect("a device step has a stream");
        let parents_in_task = |step: StepId| {
            let parents = precedence.parents[step.index()].iter().copied();
            parents.filter(|parent| steps.binary_search(parent).is_ok())
        };
        let needs_fork = |step| stream_of(step) != lead && parents_in_task(step).next().is_none();

        // A step needs an event if a step on another stream follows it.
        let mut has_child = HashSet::default();
        let mut event_after = HashMap::default();
        for &step in steps {
            for parent in parents_in_task(step) {
                has_child.insert(parent);
                if stream_of(parent) != stream_of(step) {
                    event_after.entry(parent).or_insert_with(|| self.new_event(HostWait::Spin));
                }
            }
        }

        let (mut body, mut joins, mut fork) = (Vec::new(), Vec::new(), None);
        if steps.iter().any(|&step| needs_fork(step)) {
            let event = self.new_event(HostWait::Spin);
            body.push(Command::Record(lead, event));
            fork = Some(event);
        }
        for &step in steps {
            let stream = stream_of(step);
            for parent in parents_in_task(step) {
                if stream_of(parent) != stream {
                    body.push(Command::Wait(stream, event_after[&parent]));
                }
            }
            if let Some(fork) = fork
                && needs_fork(step)
            {
                body.push(Command::Wait(stream, fork));
            }
            body.push(Command::Launch(stream, step));
            if let Some(&event) = event_after.get(&step) {
                body.push(Command::Record(stream, event));
            } else if stream != lead && !has_child.contains(&step) {
                let join = self.new_event(HostWait::Spin);
                body.push(Command::Record(stream, join));
                joins.push(Command::Wait(lead, join));
            }
        }
        body.extend(joins);
        body
    }
}

/// Leading on the busiest stream leaves those of the copies free for other iterations.
fn busiest_stream(program: &Program, steps: &[StepId]) -> StreamId {
    let mut load_us = BTreeMap::new();
    for &step in steps {
        let stream = program[step].stream.expect("a device step has a stream");
        *load_us.entry(stream).or_insert(0.0) += program[step].cost_us;
    }
    let busiest = load_us.into_iter().max_by(|a, b| f64::total_cmp(&a.1, &b.1));
    busiest.expect("a device task has a step").0
}
