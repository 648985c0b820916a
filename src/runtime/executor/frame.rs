//! What one task keeps in one slot: its steps' buffers, and its CUDA graphs.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::{
    locations::{Location, TensorLocations},
    replay::Replays,
};
use crate::{
    Dim,
    ops::Buffer,
    program::{Program, TensorId},
    runtime::{io::Ports, lower::Task, memory::Storage},
};

/// What changes from one iteration to the next in a slot.
pub(crate) struct Variables {
    /// For each port.
    pub addresses: Vec<AtomicU64>,
    pub dims: Vec<AtomicUsize>,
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
    /// The positions of those that operators are given, and that a CUDA graph therefore freezes.
    launched_with: Vec<usize>,
    /// The dimensions that the steps can see, by position.
    pub dims: Vec<usize>,
}

impl FrameBuffers {
    pub fn new(
        program: &Program,
        locations: &TensorLocations,
        ports: &Ports,
        arenas: &[Storage],
        task: &Task,
    ) -> Self {
        let mut frame = Self { starts: vec![0], ..Self::default() };
        for &step in &task.steps {
            let of_condition = program[step].operands().len()..program[step].inputs.len();
            for (position, id) in program[step].tensors().enumerate() {
                let (ty, location) = (&program[id].ty, locations.of(program, id));
                if matches!(location, Location::Port(..))
                    || !locations.named_axes[id.index()].is_empty()
                {
                    frame.changing.push((frame.buffers.len(), id));
                    if !of_condition.contains(&position) {
                        frame.launched_with.push(frame.buffers.len());
                    }
                }
                frame.dims.extend(locations.named_axes[id.index()].iter().map(|&(_, dim)| dim));
                let address = match location {
                    Location::Arena(arena, offset) => arenas[arena].address + offset,
                    Location::Port(..) => 0,
                    Location::Fixed(address) => address,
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
    pub fn refresh(
        &mut self,
        program: &Program,
        locations: &TensorLocations,
        variables: &Variables,
    ) {
        for &(position, id) in &self.changing {
            let buffer = &mut self.buffers[position];
            if let Location::Port(port, offset) = locations.of(program, id) {
                buffer.address = variables.addresses[port].load(Relaxed) + offset;
            }
            for &(axis, dim) in &locations.named_axes[id.index()] {
                buffer.shape[axis] = variables.dims[dim].load(Relaxed);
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
        self.launched_with.iter().map(|&position| self.buffers[position].address)
    }
}
