//! Where each tensor is, in any slot.

use crate::{
    Dim,
    program::{Memory, Place, Program},
    runtime::io::Ports,
};

#[derive(Clone, Copy)]
pub(super) enum Location {
    /// An offset in one of a slot's arenas.
    Arena(usize, u64),
    Port(usize),
}

pub(crate) struct TensorLocations {
    /// For each tensor.
    pub(super) of_tensor: Vec<Location>,
    /// For each tensor, its named axes and their positions among the dimensions.
    pub(super) named_axes: Vec<Vec<(usize, usize)>>,
    pub(super) arena_bytes: Vec<(Memory, u64)>,
}

impl TensorLocations {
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
        Self { of_tensor: locations, named_axes: named_axes.collect(), arena_bytes }
    }

    /// With all memory on the host, a copy can be its source, if that is never reused. Decoded
    /// pictures are worth an arena of their own for this; the pages that they leave stay untouched.
    pub fn share_copies(&mut self, program: &Program) {
        for step in program.steps.iter().filter(|step| step.copy().is_some()) {
            let (from, to) = (step.inputs[0], step.outputs[0]);
            if program[to].place == Place::Output {
                continue;
            }
            if let Location::Arena(arena, _) = self.of_tensor[from.index()]
                && arena < Memory::ALL.len()
            {
                if !program[from].ty.is_ragged() {
                    continue;
                }
                self.of_tensor[from.index()] = Location::Arena(self.arena_bytes.len(), 0);
                self.arena_bytes.push((Memory::Host, program[from].ty.bytes()));
            }
            self.of_tensor[to.index()] = self.of_tensor[from.index()];
        }
    }
}
