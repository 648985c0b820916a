//! What one iteration in flight has to itself: arenas, events, addresses and dimensions.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{
    frame::{Frame, FrameBuffers, Variables},
    index_reports::IndexReports,
    locations::TensorLocations,
};
use crate::{
    Error, Result,
    cuda::{Event, EventKind, StreamRef},
    program::{Memory, Program},
    runtime::{
        io::{Binding, Ports},
        lower::{HostWait, Lowered},
        memory::{Allocator, Storage},
    },
};

/// Its atomics are ordered by the engine's lock, which every task passes before and after it runs.
pub(crate) struct Slot {
    /// For each task. First, so that CUDA graphs go before the memory that they name.
    pub(super) frames: Vec<Mutex<Frame>>,
    pub events: Vec<Event>,
    /// The plan's, in the order of [`Memory::ALL`], then any of [`TensorLocations::share_copies`].
    pub arenas: Vec<Storage>,
    pub variables: Variables,
    pub index_reports: IndexReports,
    pub iteration: AtomicU64,
    /// The caller's stream, if the iteration goes on it; see `Executor::direct_stream`.
    pub direct_stream: Mutex<Option<StreamRef>>,
    /// How many iterations have started here.
    pub uses: AtomicU64,
    /// Set before any task of the iteration is taken. They then pass without running a step.
    pub is_cancelled: AtomicBool,
    failed: AtomicBool,
    failure: Mutex<Option<Error>>,
}

impl Slot {
    /// Without locations, as in a rehearsal, steps get no buffers.
    pub fn new(
        program: &Program,
        locations: Option<&TensorLocations>,
        ports: &Ports,
        lowered: &Lowered,
        allocator: &Allocator,
    ) -> Result<Self> {
        let planned: Vec<_> = Memory::ALL.into_iter().zip(program.arenas).collect();
        let sizes = locations.map_or(&planned, |locations| &locations.arena_bytes);
        // One arena may stand in for another, so each has the strictest alignment.
        let alignment = program.arena_alignments().into_iter().fold(1, u64::max);
        let arenas = sizes
            .iter()
            .map(|&(memory, bytes)| allocator.allocate_aligned(memory, bytes, alignment));
        let arenas = arenas.collect::<Result<Vec<_>>>().map_err(|cause| {
            let advice =
                "the plan's arenas do not fit; lower `--in-flight`, or compile with `--max-memory`";
            Error::new(cause.kind(), advice).caused_by(cause)
        })?;
        let frame = |task| {
            let operands = locations
                .map(|locations| FrameBuffers::new(program, locations, ports, &arenas, task));
            Mutex::new(Frame { operands: operands.unwrap_or_default(), ..Frame::default() })
        };
        let mut events = Vec::new();
        if let Some(gpu) = &allocator.gpu {
            for host_wait in &lowered.events {
                let kind = match host_wait {
                    HostWait::Spin => EventKind::Order,
                    HostWait::Sleep => EventKind::Sleep,
                };
                events.push(Event::new(&gpu.context, kind)?);
            }
        }
        Ok(Self {
            frames: lowered.tasks.iter().map(frame).collect(),
            events,
            arenas,
            index_reports: IndexReports::new(program, allocator)?,
            variables: Variables {
                addresses: ports.all.iter().map(|_| AtomicU64::new(0)).collect(),
                dims: program.dims.iter().map(|_| AtomicUsize::new(0)).collect(),
            },
            iteration: AtomicU64::new(0),
            direct_stream: Mutex::new(None),
            uses: AtomicU64::new(0),
            is_cancelled: AtomicBool::new(false),
            failed: AtomicBool::new(false),
            failure: Mutex::new(None),
        })
    }

    pub fn begin(&self, iteration: u64, binding: &Binding) {
        debug_assert!(!self.has_failed(), "retiring an iteration takes its failure");
        for (address, place) in self.variables.addresses.iter().zip(&binding.places) {
            address.store(place.address, Relaxed);
        }
        for (dim, &value) in self.variables.dims.iter().zip(&binding.dims) {
            dim.store(value, Relaxed);
        }
        self.is_cancelled.store(false, Relaxed);
        self.iteration.store(iteration, Relaxed);
        self.uses.store(self.uses.load(Relaxed) + 1, Relaxed);
    }

    /// The source may have lowered one since the iteration began.
    pub fn read_dims(&self, dims: &mut [usize]) {
        for (dim, value) in dims.iter_mut().zip(&self.variables.dims) {
            *dim = value.load(Relaxed);
        }
    }

    pub fn iteration(&self) -> u64 {
        self.iteration.load(Relaxed)
    }

    /// Fails the iteration: its remaining steps are passed over. The first cause is kept.
    pub fn fail(&self, error: Error) {
        let mut failure = self.failure.lock();
        self.failed.store(true, Relaxed);
        if failure.is_none() {
            *failure = Some(error);
        } else {
            // Dropping an operator's error runs the user's code, so the lock goes first.
            drop(failure);
            drop(error);
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.lock().clone()
    }

    pub fn take_failure(&self) -> Option<Error> {
        if !self.has_failed() {
            return None;
        }
        self.failed.store(false, Relaxed);
        self.failure.lock().take()
    }
}
