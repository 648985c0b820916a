//! Events between tasks are recorded before they are awaited, and so order device work.

use foldhash::HashSet;

use super::flaw::Flaw;
use crate::runtime::lower::{Command, EventId, Lowered, TaskId, TaskKind};

/// Pairs of a device task and a task that follows its work, not only its issue.
#[derive(Default)]
pub(super) struct DeviceEdges {
    /// The second is issued after the first, and on the same lead stream or behind its event.
    pub queued: HashSet<(TaskId, TaskId)>,
    /// The second is a watch on the first, or starts after one.
    pub watched: HashSet<(TaskId, TaskId)>,
}

pub(super) fn check(lowered: &Lowered) -> Result<DeviceEdges, Flaw> {
    let Lowered { tasks, scripts, slots, .. } = lowered;
    let ends = task_ended_by_each_event(lowered)?;
    // A wait binds to the latest record, so the task that records must have been issued by then.
    let recording_parent = |event: EventId, waiter: TaskId| match ends[event.0] {
        Some(parent) if tasks[parent.index()].children.binary_search(&waiter).is_ok() => Ok(parent),
        Some(_) | None => Err(Flaw::Unrecorded(event)),
    };

    let mut edges = DeviceEdges::default();
    for (index, (task, script)) in tasks.iter().zip(scripts).enumerate() {
        let id = TaskId::new(index);
        match task.kind {
            TaskKind::Host => {}
            TaskKind::Device => {
                for &event in &script.waits {
                    edges.queued.insert((recording_parent(event, id)?, id));
                }
                for &child in &task.children {
                    let on_device = tasks[child.index()].kind == TaskKind::Device;
                    if on_device && scripts[child.index()].lead == script.lead {
                        edges.queued.insert((id, child));
                    }
                }
            }
            TaskKind::Watch => {
                let event = script.done.ok_or(Flaw::Malformed(id))?;
                let watched = recording_parent(event, id)?;
                edges.watched.insert((watched, id));
                for &child in &task.children {
                    edges.watched.insert((watched, child));
                }
            }
        }
    }
    // These are awaited once every task has finished.
    for &event in lowered.last_events.iter().chain(&slots.host_waits).chain(&slots.stream_waits) {
        if ends[event.0].is_none() {
            return Err(Flaw::Unrecorded(event));
        }
    }
    Ok(edges)
}

/// Events that a body records end no task: under replay they are not recorded at all.
fn task_ended_by_each_event(lowered: &Lowered) -> Result<Vec<Option<TaskId>>, Flaw> {
    let mut ends = vec![None; lowered.events.len()];
    let mut is_recorded = vec![false; lowered.events.len()];
    let mut record = |event: EventId| {
        let is_repeated = std::mem::replace(&mut is_recorded[event.0], true);
        if is_repeated { Err(Flaw::RecordedTwice(event)) } else { Ok(()) }
    };
    for (index, (task, script)) in lowered.tasks.iter().zip(&lowered.scripts).enumerate() {
        if task.kind != TaskKind::Device {
            continue;
        }
        for command in &script.body {
            if let Command::Record(_, event) = *command {
                record(event)?;
            }
        }
        if let Some(done) = script.done {
            record(done)?;
            ends[done.0] = Some(TaskId::new(index));
        }
    }
    Ok(ends)
}
