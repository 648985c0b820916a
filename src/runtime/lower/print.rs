//! A lowered plan as text, for the debug log. Tasks are `t0`, streams `s0` and events `e0`,
//! or `c0` where they are carried to the next iteration.

use std::fmt::{self, Display, Formatter};

use super::{Command, EventId, HostWait, Lowered, Script, Task, TaskId, TaskKind};
use crate::program::Program;

impl Lowered {
    pub fn display<'a>(&'a self, program: &'a Program) -> impl Display {
        Printed { lowered: self, program }
    }
}

impl Display for TaskId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.index())
    }
}

impl Display for EventId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "e{}", self.0)
    }
}

struct Printed<'a> {
    lowered: &'a Lowered,
    program: &'a Program,
}

impl Display for Printed<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Lowered { tasks, scripts, events, first_streams, last_events, slots, .. } =
            self.lowered;
        for (index, (task, script)) in tasks.iter().zip(scripts).enumerate() {
            self.task(f, TaskId::new(index), task, script)?;
        }
        list(f, "starts on", first_streams.iter().map(|stream| format!("s{}", stream.0)))?;
        list(f, "ends with", last_events)?;
        let sleeping = (0..events.len()).filter(|&event| events[event] == HostWait::Sleep);
        list(f, "threads sleep on", sleeping.map(EventId))?;
        list(f, "to reuse a slot, the host waits for", &slots.host_waits)?;
        list(f, "to reuse a slot, the first streams wait for", &slots.stream_waits)?;
        if self.lowered.runs_on_any_stream {
            writeln!(f, "runs on any stream")?;
        }
        write!(f, "slots: {}", slots.count)
    }
}

impl Printed<'_> {
    fn task(&self, f: &mut Formatter<'_>, id: TaskId, task: &Task, script: &Script) -> fmt::Result {
        match task.kind {
            TaskKind::Host => {
                let deferred = if task.deferral > 0 { ", deferred" } else { "" };
                writeln!(f, "{id}: host, rank {}{deferred}", task.rank)?;
                for &step in &task.steps {
                    writeln!(f, "    run {}", self.program[step].name)?;
                }
            }
            TaskKind::Device => {
                let graph = if task.replayable { ", as a graph" } else { "" };
                writeln!(f, "{id}: device, led by s{}{graph}", script.lead.0)?;
                let when = self.program[task.steps[0]].when();
                list(f, "    when", when.map(|id| &self.program[id].name))?;
                let waits = script.waits.iter().map(|&event| Command::Wait(script.lead, event));
                for event in &script.carried_waits {
                    writeln!(f, "    s{} wait c{}", script.lead.0, event.0)?;
                }
                let done = script.done.map(|event| Command::Record(script.lead, event));
                for command in waits.chain(script.body.iter().copied()).chain(done) {
                    self.command(f, command)?;
                }
                if let Some(event) = script.carried_done {
                    writeln!(f, "    s{} record c{}", script.lead.0, event.0)?;
                }
            }
            TaskKind::Watch => {
                writeln!(f, "{id}: watch")?;
                list(f, "    wait", script.done)?;
            }
        }
        list(f, "    then", &task.children)?;
        list(f, "    then, in the next iteration,", &task.next_iteration)
    }

    fn command(&self, f: &mut Formatter<'_>, command: Command) -> fmt::Result {
        match command {
            Command::Wait(stream, event) => writeln!(f, "    s{} wait {event}", stream.0),
            Command::Record(stream, event) => writeln!(f, "    s{} record {event}", stream.0),
            Command::Launch(stream, step) => {
                writeln!(f, "    s{} launch {}", stream.0, self.program[step].name)
            }
        }
    }
}

/// A line with the label and the items, unless there are none.
fn list(
    f: &mut Formatter<'_>,
    label: &str,
    items: impl IntoIterator<Item: Display>,
) -> fmt::Result {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { Ok(()) } else { writeln!(f, "{label} {}", items.join(" ")) }
}
