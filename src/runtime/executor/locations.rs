//! Where each tensor is, in any slot.

use crate::{
    Dim,
    program::{Memory, Place, Program, TensorId},
    runtime::io::{Ports, alignments},
};

#[derive(Clone, Copy)]
pub(super) enum Location {
    /// An offset in one of a slot's arenas.
    Arena(usize, u64),
    /// An offset in a port.
    Port(usize, u64),
    /// The address of a weight or a state, which all slots share.
    Fixed(u64),
}

impl Location {
    fn plus(self, bytes: u64) -> Self {
        match self {
            Self::Arena(arena, offset) => Self::Arena(arena, offset + bytes),
            Self::Port(port, offset) => Self::Port(port, offset + bytes),
            Self::Fixed(address) => Self::Fixed(address + bytes),
        }
    }
}

pub(crate) struct TensorLocations {
    /// For each tensor that is no alias.
    of_root: Vec<Location>,
    /// For each tensor, its named axes and their positions among the dimensions.
    pub(super) named_axes: Vec<Vec<(usize, usize)>>,
    pub(super) arena_bytes: Vec<(Memory, u64)>,
}

impl TensorLocations {
    pub fn new(
        program: &Program,
        ports: &Ports,
        fixed: impl Iterator<Item = (TensorId, u64)>,
    ) -> Self {
        let mut locations: Vec<Location> = (program.tensors.iter())
            .map(|tensor| {
                let offset = if let Place::Arena(offset) = tensor.place { offset } else { 0 };
                Location::Arena(tensor.memory as usize, offset)
            })
            .collect();
        for (position, port) in ports.all.iter().enumerate() {
            locations[port.tensor.index()] = Location::Port(position, 0);
        }
        for (id, address) in fixed {
            locations[id.index()] = Location::Fixed(address);
        }
        let named_axes = program.tensors.iter().map(|tensor| {
            let named = tensor.ty.shape.iter().enumerate().filter_map(|(axis, dim)| match dim {
                Dim::Named { name, .. } => Some((axis, ports.dim_position(name)?)),
                _ => None,
            });
            named.collect()
        });
        let arena_bytes = Memory::ALL.into_iter().zip(program.arenas).collect();
        Self { of_root: locations, named_axes: named_axes.collect(), arena_bytes }
    }

    pub(super) fn of(&self, program: &Program, id: TensorId) -> Location {
        let home = program.home(id);
        self.of_root[home.root.index()].plus(home.offset)
    }

    /// With all memory on the host, a copy can be its source, if neither is written again. Decoded
    /// pictures are worth an arena of their own for this; the pages that they leave stay untouched.
    pub fn share_copies(&mut self, program: &Program) {
        let mut is_rewritten = vec![false; program.tensors.len()];
        for id in program.tensor_ids().filter(|&id| !program.is_view(id) && program.root(id) != id)
        {
            is_rewritten[program.root(id).index()] = true;
        }
        let alignments = alignments(program);
        for step in program.steps.iter().filter(|step| step.copy().is_some()) {
            let (from, to) = (step.inputs[0], step.outputs[0]);
            // A view of the copy may have wider elements than the source is aligned for.
            let has_wider_view = alignments[to.index()] > program[to].ty.dtype.size() as u64;
            if !matches!(program[to].place, Place::Arena(_))
                || step.when().is_some()
                || has_wider_view
                || (program.stated_alignment(to).is_some() && !program[to].ty.is_ragged())
                || is_rewritten[to.index()]
                || is_rewritten[program.root(from).index()]
            {
                continue;
            }
            if let Location::Arena(arena, _) = self.of(program, from)
                && arena < Memory::ALL.len()
            {
                if !program[from].ty.is_ragged() {
                    continue;
                }
                self.of_root[from.index()] = Location::Arena(self.arena_bytes.len(), 0);
                self.arena_bytes.push((Memory::Host, program[from].ty.bytes()));
            }
            self.of_root[to.index()] = self.of(program, from);
        }
    }
}
