//! What one iteration in flight has to itself: arenas, events, addresses and dimensions.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{
    lower::{HostWait, Lowered, Task},
    memory::{Allocator, Storage},
    ports::{Binding, Ports},
    replay::Replays,
};
use crate::{
    Dim, Error, Result,
    cuda::{Event, EventKind, StreamRef},
    ops::Buffer,
    program::{Memory, Place, Program, Step, TensorId},
};

#[derive(Clone, Copy)]
enum Location {
    /// An offset in one of a slot's arenas.
    Arena(usize, u64),
    Port(usize),
}

/// Where each tensor is, in any slot.
pub(super) struct Layout {
    locations: Vec<Location>,
    /// For each tensor, its named axes and their positions among the dimensions.
    named_axes: Vec<Vec<(usize, usize)>>,
    arena_bytes: Vec<(Memory, u64)>,
}

fn tensors(step: &Step) -> impl Iterator<Item = TensorId> {
    step.inputs.iter().chain(&step.outputs).chain(&step.scratch).copied()
}

impl Layout {
    pub fn new(program: &Program, ports: &Ports) -> Self {
        let mut locations: Vec<Location> = (program.tensors.iter())
            .map(|tensor| {
                let offset = if let Place::Arena(offset) = tensor.place { offset } else { 0 };
                Location::Arena(tensor.memory as usize, offset)
            })
            .collect();
        for (position, port) in ports.all.iter().enumerate() {
            locations[port.tensor.index()] = Location::Port(position);
        }
        let named_axes = program.tensors.iter().map(|tensor| {
            let named = tensor.ty.shape.iter().enumerate().filter_map(|(axis, dim)| match dim {
                Dim::Named { name, .. } => Some((axis, ports.dim_position(name)?)),
                _ => None,
            });
            named.collect()
        });
        let arena_bytes = Memory::ALL.into_iter().zip(program.arenas).collect();
        Self { locations, named_axes: named_axes.collect(), arena_bytes }
    }

    /// With all memory on the host, a copy can be its source, if that is never reused. Decoded
    /// pictures are worth an arena of their own for this; the pages that they leave stay untouched.
    pub fn share_copies(&mut self, program: &Program) {
        let is_copy = |step: &&Step| step.copy().is_some();
        for step in program.steps.iter().filter(is_copy) {
            let (from, to) = (step.inputs[0], step.outputs[0]);
            if program[to].place == Place::Output {
                continue;
            }
            if matches!(self.locations[from.index()], Location::Arena(arena, _) if arena < Memory::ALL.len())
            {
                if !program[from].ty.is_ragged() {
                    continue;
                }
                self.locations[from.index()] = Location::Arena(self.arena_bytes.len(), 0);
                self.arena_bytes.push((Memory::Host, program[from].ty.bytes()));
            }
            self.locations[to.index()] = self.locations[from.index()];
        }
    }
}

/// One task's state in one slot.
#[derive(Default)]
pub(super) struct Frame {
    pub operands: FrameBuffers,
    pub replays: Replays,
}

/// The buffers of a task's steps, side by side.
#[derive(Default)]
pub(super) struct FrameBuffers {
    buffers: Vec<Buffer>,
    /// Where each step's buffers start, and the last one's end.
    starts: Vec<usize>,
    /// The buffers whose address or shape changes between iterations.
    changing: Vec<(usize, TensorId)>,
    /// The dimensions that the steps can see, by position.
    pub dims: Vec<usize>,
}

impl FrameBuffers {
    fn new(
        program: &Program,
        layout: &Layout,
        ports: &Ports,
        arenas: &[Storage],
        task: &Task,
    ) -> Self {
        let mut frame = Self { starts: vec![0], ..Self::default() };
        for &step in &task.steps {
            for id in tensors(&program[step]) {
                let (ty, location) = (&program[id].ty, layout.locations[id.index()]);
                if matches!(location, Location::Port(_))
                    || !layout.named_axes[id.index()].is_empty()
                {
                    frame.changing.push((frame.buffers.len(), id));
                }
                frame.dims.extend(layout.named_axes[id.index()].iter().map(|&(_, dim)| dim));
                let address = match location {
                    Location::Arena(arena, offset) => arenas[arena].address + offset,
                    Location::Port(_) => 0,
                };
                frame.buffers.push(Buffer::at_bounds(ty, address));
            }
            if let Some(kernel) = program[step].kernel() {
                for dim in kernel.dims() {
                    if let Dim::Named { name, .. } = dim {
                        frame.dims.extend(ports.dim_position(name));
                    }
                }
            }
            frame.starts.push(frame.buffers.len());
        }
        frame.dims.sort_unstable();
        frame.dims.dedup();
        frame
    }

    /// Brings the buffers up to the slot's present addresses and dimensions.
    pub fn refresh(&mut self, program: &Program, layout: &Layout, slot: &Slot) {
        for &(position, id) in &self.changing {
            let buffer = &mut self.buffers[position];
            if let Location::Port(port) = layout.locations[id.index()] {
                buffer.address = slot.addresses[port].load(Relaxed);
            }
            for &(axis, dim) in &layout.named_axes[id.index()] {
                buffer.shape[axis] = slot.dims[dim].load(Relaxed);
            }
            if !program[id].ty.is_ragged() {
                buffer.bytes = buffer.elements() * buffer.dtype.size();
            }
        }
    }

    /// The buffers of the task's step at `position`.
    pub fn of_step(&self, position: usize) -> &[Buffer] {
        &self.buffers[self.starts[position]..self.starts[position + 1]]
    }

    pub fn changing_addresses(&self) -> impl Iterator<Item = u64> + Clone {
        self.changing.iter().map(|&(position, _)| self.buffers[position].address)
    }
}

/// Its atomics are ordered by the engine's lock, which every task passes before and after it runs.
pub(super) struct Slot {
    /// For each task. First, so that CUDA graphs go before the memory that they name.
    pub frames: Vec<Mutex<Frame>>,
    pub events: Vec<Event>,
    /// The plan's, in the order of [`Memory::ALL`], then any of [`Layout::share_copies`].
    pub arenas: Vec<Storage>,
    addresses: Vec<AtomicU64>,
    pub dims: Vec<AtomicUsize>,
    pub iteration: AtomicU64,
    /// The caller's stream, if the iteration goes on it; see `Machine::carrier`.
    pub carrier: Mutex<Option<StreamRef>>,
    /// How many iterations have started here.
    pub uses: AtomicU64,
    failed: AtomicBool,
    failure: Mutex<Option<Error>>,
}

impl Slot {
    /// Without a layout, as in a rehearsal, steps get no buffers.
    pub fn new(
        program: &Program,
        layout: Option<&Layout>,
        ports: &Ports,
        lowered: &Lowered,
        allocator: &Allocator,
    ) -> Result<Self> {
        let planned: Vec<_> = Memory::ALL.into_iter().zip(program.arenas).collect();
        let sizes = layout.map_or(&planned, |layout| &layout.arena_bytes);
        let arenas = sizes.iter().map(|&(memory, bytes)| allocator.allocate(memory, bytes));
        let arenas = arenas.collect::<Result<Vec<_>>>().map_err(|cause| {
            let advice =
                "the plan's arenas do not fit; lower `--in-flight`, or compile with `--max-memory`";
            Error::new(cause.kind(), advice).caused_by(cause)
        })?;
        let frame = |task| {
            let operands =
                layout.map(|layout| FrameBuffers::new(program, layout, ports, &arenas, task));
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
            addresses: ports.all.iter().map(|_| AtomicU64::new(0)).collect(),
            dims: program.dims.iter().map(|_| AtomicUsize::new(0)).collect(),
            iteration: AtomicU64::new(0),
            carrier: Mutex::new(None),
            uses: AtomicU64::new(0),
            failed: AtomicBool::new(false),
            failure: Mutex::new(None),
        })
    }

    pub fn begin(&self, iteration: u64, binding: &Binding) {
        for (address, place) in self.addresses.iter().zip(&binding.places) {
            address.store(place.0, Relaxed);
        }
        self.dims.iter().zip(&binding.dims).for_each(|(dim, &value)| dim.store(value, Relaxed));
        self.iteration.store(iteration, Relaxed);
        self.uses.store(self.uses.load(Relaxed) + 1, Relaxed);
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

    pub fn take_failure(&self) -> Option<Error> {
        self.has_failed().then(|| {
            self.failed.store(false, Relaxed);
            self.failure.lock().take()
        })?
    }
}
