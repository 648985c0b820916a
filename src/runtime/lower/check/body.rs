//! A device task's body orders its own steps, and is one piece of work on its lead stream.
//!
//! Only the body's own commands count. What earlier tasks left on a stream orders nothing in a
//! CUDA graph, so the proof holds there as it does on streams.
//!
//! Commands are known by their positions. A wait at 5, for an event that was recorded at 2, puts
//! the waiting stream behind all that the recording stream had before 2:
//!
//! ```text
//! stream 0   0: record   1: launch a   2: record
//! stream 1                             3: wait (0)   4: launch b   5: wait (2)   6: launch c
//! ```
//!
//! So `c` follows `a`, and `b` does not.

use foldhash::{HashMap, HashSet};

use super::{Promises, flaw::Flaw};
use crate::{
    program::{Program, StepId, StreamId},
    runtime::lower::{Command, EventId, Lowered, Script, TaskId},
};

/// Where a command is.
#[derive(Clone, Copy)]
struct Point {
    stream: StreamId,
    position: usize,
}

pub(super) fn check(
    program: &Program,
    promises: &Promises,
    task_of: &[TaskId],
    lowered: &Lowered,
    task: TaskId,
) -> Result<(), Flaw> {
    let script = &lowered.scripts[task.index()];
    let mut unlaunched = lowered.tasks[task.index()].steps.iter();
    let mut launches: HashMap<StepId, Point> = HashMap::default();
    let mut records: HashMap<EventId, Point> = HashMap::default();
    // The streams, other than the lead, that are behind the task's start.
    let mut forked: HashSet<StreamId> = HashSet::default();
    // For a stream and another that it has waited for, the position that it is behind.
    let mut behind: HashMap<(StreamId, StreamId), usize> = HashMap::default();

    for (position, &command) in script.body.iter().enumerate() {
        match command {
            Command::Wait(stream, event) => {
                let record = records.get(&event).ok_or(Flaw::Unrecorded(event))?;
                let known = behind.entry((stream, record.stream)).or_default();
                *known = record.position.max(*known);
                forked.insert(stream);
            }
            Command::Record(stream, _) | Command::Launch(stream, _)
                if stream != script.lead && !forked.contains(&stream) =>
            {
                return Err(Flaw::Unforked(task));
            }
            Command::Record(stream, event) => {
                records.insert(event, Point { stream, position });
            }
            Command::Launch(stream, step) => {
                if unlaunched.next() != Some(&step) || program[step].stream != Some(stream) {
                    return Err(Flaw::Misplaced(step));
                }
                for earlier in promises.before(step).filter(|it| task_of[it.index()] == task) {
                    // It has been launched: steps go in the plan's order, and waits point back.
                    let launch = launches[&earlier];
                    let reached = behind.get(&(stream, launch.stream)).copied().unwrap_or(0);
                    if launch.stream != stream && reached <= launch.position {
                        return Err(Flaw::Unordered { earlier, later: step });
                    }
                }
                launches.insert(step, Point { stream, position });
            }
        }
    }
    if let Some(&step) = unlaunched.next() {
        return Err(Flaw::Misplaced(step));
    }
    if rejoins_lead(script, &records) { Ok(()) } else { Err(Flaw::Unjoined(task)) }
}

/// Whether the lead stream ends behind every command, as a capture demands. Going backwards, a
/// wait that is covered extends the cover to its record.
fn rejoins_lead(script: &Script, records: &HashMap<EventId, Point>) -> bool {
    let mut covered_up_to: HashMap<StreamId, usize> = HashMap::default();
    for (position, &command) in script.body.iter().enumerate().rev() {
        let (Command::Wait(stream, _) | Command::Record(stream, _) | Command::Launch(stream, _)) =
            command;
        let is_covered = covered_up_to.get(&stream).is_some_and(|&last| position <= last);
        if stream != script.lead && !is_covered {
            return false;
        }
        if let Command::Wait(_, event) = command {
            let record = records[&event];
            let last = covered_up_to.entry(record.stream).or_default();
            *last = record.position.max(*last);
        }
    }
    true
}
