//! Lowers a plan to what the engine follows: tasks, events, scripts and slots.
//!
//! A plan says which step follows which. Threads and CUDA need to be told how. Take a decode on
//! the host, its upload, two kernels, and a download that the host reads:
//!
//! ```text
//! plan    decode ─► upload ─► resize ─► normalize ─► download ─► save
//!
//! tasks   host ───► device ─► device: one graph ───► device ─► watch ─► host
//! events            record ─► wait        record ──► wait
//!                                                    record ─► sleep
//! ```
//!
//! | file | works out |
//! |---|---|
//! | `precedence` | The steps that each step directly follows. |
//! | `segments` | The stretches of device steps that can each be one CUDA graph. |
//! | `tasks` | The tasks, and their edges within an iteration and to the next. |
//! | `scripts` | The launches, records and waits that issue each device task. |
//! | `slots` | What an iteration waits for before it reuses a slot. |
//! | `check` | That the result enforces every order that the plan promises. |
//!
//! All of it is plain data: no thread, memory or driver is involved.

mod check;
mod precedence;
mod print;
mod scripts;
mod segments;
mod slots;
mod tasks;
#[cfg(test)]
mod tests;

use self::precedence::Precedence;
use crate::{
    Error, ErrorKind, Result,
    program::{Program, StepId, StreamId},
    tensor::typed_id,
};

/// What lowering needs to know of the code that a step is bound to.
#[derive(Clone, Copy)]
pub(crate) struct StepTraits {
    pub on_device: bool,
    /// Whether iterations must pass through it one at a time, in order.
    pub stateful: bool,
    /// Whether it may be part of a CUDA graph.
    pub replayable: bool,
    /// Whether it is known to queue more than one kernel.
    pub launches_several: bool,
    pub cost_us: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// How many iterations may be in flight.
    pub depth: usize,
    pub grain: Grain,
    /// How a thread waits for the device.
    pub host_wait: HostWait,
}

/// How finely host steps are grouped.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grain {
    /// One task, where sharing an iteration out would cost more than it saves. Only on the CPU.
    Whole,
    Steps,
}

/// What a thread does while it waits for an event.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HostWait {
    /// It answers soonest, and such an event is the cheapest to record.
    Spin,
    /// It leaves its core to host steps.
    Sleep,
}

typed_id!(
    /// A position in [`Lowered::tasks`].
    TaskId
);

/// A position in [`Lowered::events`]. A wait binds to an event's latest record, so each slot has
/// its own copy of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EventId(pub usize);

/// An event that all slots share. One task records it, always on the same stream, so its latest
/// record covers that task's work in every iteration that has issued it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CarriedId(pub usize);

/// A place in the ring of iterations in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SlotId(pub usize);

/// A plan as the engine runs it.
#[derive(Clone)]
pub(crate) struct Lowered {
    pub tasks: Vec<Task>,
    /// For each task; a host task's is empty.
    pub scripts: Vec<Script>,
    pub events: Vec<HostWait>,
    /// How many events all slots share.
    pub carried_events: usize,
    /// All of an iteration's device work follows what is on these streams when it starts.
    pub first_streams: Vec<StreamId>,
    /// When its tasks and these events have finished, so has the iteration.
    pub last_events: Vec<EventId>,
    /// For each of the graph's outputs, the task that writes it. On the device it has a `done`.
    pub output_tasks: Vec<TaskId>,
    pub slots: Slots,
    /// Whether an iteration is one CUDA graph that may be launched on any stream, such as the
    /// caller's. Each hop between streams costs microseconds.
    pub runs_on_any_stream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskKind {
    /// Finished when its steps are.
    Host,
    /// Finished as soon as it is *issued*, that is, queued on streams. CUDA orders the rest.
    Device,
    /// Has no steps, and is finished when a device task has finished on the device.
    Watch,
}

/// The unit of work that a thread takes. It starts when every task with an edge to it has finished.
#[derive(Clone)]
pub(crate) struct Task {
    pub kind: TaskKind,
    /// In the plan's order.
    pub steps: Vec<StepId>,
    /// Edges to tasks of the same iteration, sorted.
    pub children: Vec<TaskId>,
    /// Edges to tasks of the next iteration, sorted.
    pub next_iteration: Vec<TaskId>,
    /// How many of the host's priorities are above its own. Such a task yields to any of those.
    pub deferral: u8,
    /// Within an iteration, lower is more urgent.
    pub rank: u32,
    /// Whether it may be launched as a CUDA graph.
    pub replayable: bool,
    /// Whether a caller may be waiting for just this task.
    pub writes_output: bool,
}

impl Task {
    pub fn new(kind: TaskKind) -> Self {
        let (steps, children, next_iteration) = Default::default();
        Self {
            kind,
            steps,
            children,
            next_iteration,
            deferral: 0,
            rank: 0,
            replayable: false,
            writes_output: false,
        }
    }
}

/// The driver calls that issue a device task. To other tasks, it is one piece of work on its
/// *lead* stream.
#[derive(Clone)]
pub(crate) struct Script {
    /// For a watch, that of the task that it watches.
    pub lead: StreamId,
    /// The lead stream waits for these before the body.
    pub waits: Vec<EventId>,
    /// It also waits for these, which tasks of the iteration before have recorded.
    pub carried_waits: Vec<CarriedId>,
    /// Recorded on the lead stream after the body, for tasks of the next iteration.
    pub carried_done: Option<CarriedId>,
    /// Forks from the lead stream and rejoins it, and so can become a CUDA graph.
    pub body: Vec<Command>,
    /// Recorded on the lead stream after the body. For a watch, the event that it waits for.
    pub done: Option<EventId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Command {
    Wait(StreamId, EventId),
    Record(StreamId, EventId),
    Launch(StreamId, StepId),
}

/// Each iteration in flight has a slot: its own arenas and events.
///
/// A slot is free once its iteration's tasks have finished. If that iteration's end was handed to
/// a stream of the caller's, the device may still be at work there, and the waits below apply.
#[derive(Clone)]
pub(crate) struct Slots {
    pub count: usize,
    /// The slot's events that the host waits for before it starts the new iteration.
    pub host_waits: Vec<EventId>,
    /// Those that each of [`Lowered::first_streams`] waits for.
    pub stream_waits: Vec<EventId>,
}

/// Lowers `program`, whose steps have these `traits`, and checks the result.
pub(crate) fn lower(program: &Program, traits: &[StepTraits], options: Options) -> Result<Lowered> {
    debug_assert_eq!(traits.len(), program.steps.len());
    let precedence = Precedence::new(program, traits);
    let (tasks, output_tasks) = tasks::build(program, &precedence, traits, options.grain);
    let scripts::Scripts { scripts, events, carried_events, first_streams, last_events } =
        scripts::build(program, &precedence, &tasks, options.host_wait);
    let slots = slots::build(program, &last_events, options.depth);
    let runs_on_any_stream = match &tasks[..] {
        // Whoever next uses a state follows this runtime's own streams.
        [only] => {
            only.replayable && only.next_iteration.is_empty() && program.states().count() == 0
        }
        _ => false,
    };
    let lowered = Lowered {
        tasks,
        scripts,
        events,
        carried_events,
        first_streams,
        last_events,
        output_tasks,
        slots,
        runs_on_any_stream,
    };
    log::debug!("`{}` is lowered to\n{}", program.name, lowered.display(program));

    if let Err(flaw) = check::check(program, traits, &lowered) {
        let message =
            format!("a bug in streamplan: `{}` was lowered wrongly: {flaw}", program.name);
        return Err(Error::new(ErrorKind::Plan, message));
    }
    Ok(lowered)
}
