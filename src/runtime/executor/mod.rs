//! Runs one task in one slot. The engine decides which, and when.
//!
//! | file | job |
//! |---|---|
//! | `host` | Runs a host task. |
//! | `issue`, `launch`, `replay` | Issue a device task, queue one step, and keep CUDA graphs. |
//! | `skip` | Tests a step's condition, and writes its outputs if that is false. |
//! | `fence` | Orders an iteration's start and end against other streams. |
//! | `slot`, `frame`, `locations` | An iteration's memory, a task's view of it, and its layout. |
//! | `index_reports` | Where kernels report an index that is out of range. |
//! | `state_guard` | What a failed iteration does to the state. |
//! | `recorder`, `trace` | Time steps. |
//! | `stand_in` | Takes the operators' place in a rehearsal. |

mod fence;
mod frame;
mod host;
mod index_reports;
mod issue;
mod launch;
mod locations;
mod recorder;
mod replay;
mod skip;
mod slot;
mod stand_in;
mod state_guard;
mod trace;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;

pub use self::trace::Trace;
pub(crate) use self::{
    locations::TensorLocations,
    recorder::Recorder,
    replay::ReplayRecord,
    slot::Slot,
    stand_in::{StandIns, Timing},
    state_guard::StateGuard,
};
use crate::{
    BoxError, Error, ErrorKind, Plan, Pool, Result,
    cuda::{Event, Stream},
    ops::Buffer,
    program::{Program, StepId},
    runtime::{
        io::Ports,
        lasting::BoundWeights,
        lower::{Lowered, SlotId},
        memory::Allocator,
        operators::{Node, Operands, Routine},
    },
    source::Source,
    user_code,
};

/// A plan bound to code, memory and a device: everything that a task needs in order to run.
///
/// Fields drop in order: operators may hold handles to the streams, so those go after them.
pub(crate) struct Executor {
    pub slots: Vec<Slot>,
    pub routines: Vec<Routine>,
    pub stand_ins: Option<StandIns>,
    pub recorder: Option<Recorder>,
    pub streams: Vec<Stream>,
    /// The events that order one iteration's device work after another's. All slots share them.
    pub carried_events: Vec<Event>,
    /// Held by the one thread that is queueing device work. Its event orders a new iteration
    /// after other streams.
    pub issuing: Mutex<Option<Event>>,
    pub plan: Plan,
    pub lowered: Lowered,
    pub locations: TensorLocations,
    /// For each tensor.
    pub seen_when_skipped: Vec<bool>,
    pub ports: Arc<Ports>,
    pub guard: StateGuard,
    pub _weights: BoundWeights,
    pub source: Option<Source>,
    /// Changes only while no iteration is in flight.
    pub seed: AtomicU64,
    pub pool: Pool,
    pub allocator: Allocator,
    /// For each task.
    pub replay_records: Vec<ReplayRecord>,
    pub graph_launches: AtomicU64,
    /// Once set, no further step starts.
    pub poison: OnceLock<Error>,
}

impl Executor {
    pub fn program(&self) -> &Program {
        self.plan.program()
    }

    pub fn operands<'a>(
        &'a self,
        slot: &Slot,
        step: StepId,
        buffers: &'a [Buffer],
    ) -> Operands<'a> {
        let (program, step) = (self.program(), &self.program()[step]);
        let stream = step.stream.and_then(|stream| self.streams.get(stream.index())).map(|it| **it);
        Operands {
            node: Node { program, step, stream },
            buffers,
            iteration: slot.iteration.load(Relaxed),
        }
    }

    pub fn is_poisoned(&self) -> bool {
        self.poison.get().is_some()
    }

    /// Stops the runtime for good, and returns the error that callers will get.
    pub fn poison(&self, cause: Error) -> Error {
        self.poison.get_or_init(|| cause.with_kind(ErrorKind::Poisoned)).clone()
    }

    /// Says which step and iteration failed. The caller adds why.
    pub fn step_error(&self, slot: &Slot, step: StepId) -> Error {
        Error::in_step(&self.program()[step].name, slot.iteration.load(Relaxed))
    }

    /// Why an iteration that may still be running has failed, if it has.
    pub fn failure_so_far(&self, slot: SlotId) -> Option<Error> {
        // A kernel of an earlier iteration may have reported since, and spoilt the state.
        self.spread_failure();
        let slot = &self.slots[slot.0];
        match slot.index_reports.first() {
            Some((step, bad_index)) => Some(self.step_error(slot, step).caused_by(bad_index)),
            None => slot.failure(),
        }
    }

    /// Runs an operator's code. A panic leaves its state unknown, and so poisons the runtime.
    #[inline]
    pub fn guarded(
        &self,
        slot: &Slot,
        step: StepId,
        work: impl FnOnce() -> Result<(), BoxError>,
    ) -> Result<()> {
        let failed = || self.step_error(slot, step);
        match user_code::catch(work) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(cause)) if self.routines[step.index()].is_users_code() => {
                Err(failed().with_source(cause))
            }
            Ok(Err(cause)) => Err(failed().caused_by(cause)),
            Err(text) => Err(self.poison(failed().caused_by(format_args!("it panicked: {text}")))),
        }
    }
}
