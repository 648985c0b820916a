//! An offset for every block, from whichever allocator suits each arena's size.

use super::{blocks::Blocks, conflicts::Conflicts, happens_before::HappensBefore, pack, slots};
use crate::program::{ALIGNMENT, Memory, Place, Program};

pub(super) struct Placement {
    pub blocks: Blocks,
    /// For each block.
    pub offsets: Vec<u64>,
    pub arenas: [u64; 3],
}

impl Placement {
    pub fn new(program: &Program, order: HappensBefore) -> Self {
        let blocks = Blocks::new(program, order);
        let mut offsets = vec![0; blocks.list.len()];
        let mut in_slots = None;
        for memory in Memory::ALL {
            let members = blocks.members(memory);
            if members.is_empty() {
                continue;
            }
            if let Some(conflicts) = Conflicts::new(&blocks, &members, order) {
                log::debug!("packing {} blocks of {} memory", members.len(), memory.name());
                for (&block, offset) in members.iter().zip(pack::pack(&conflicts)) {
                    offsets[block] = offset;
                }
            } else {
                let in_slots = in_slots.get_or_insert_with(|| slots::place(&blocks, order));
                log::debug!("{} blocks of {} memory go in slots", members.len(), memory.name());
                for &block in &members {
                    offsets[block] = in_slots[block];
                }
            }
        }
        let mut placement = Self { blocks, offsets, arenas: [0; 3] };
        placement.measure();
        placement
    }

    /// Sets `arenas` from the offsets.
    pub fn measure(&mut self) {
        self.arenas = [0; 3];
        for (block, offset) in self.blocks.list.iter().zip(&self.offsets) {
            let arena = &mut self.arenas[block.memory as usize];
            *arena = offset.saturating_add(block.bytes).max(*arena);
        }
    }

    pub fn store(&self, program: &mut Program) {
        let [device, pinned, host] = self.arenas;
        log::debug!("the arenas take {device} device, {pinned} pinned and {host} host bytes");
        program.arenas = self.arenas;
        for (tensor, block) in program.tensors.iter_mut().zip(&self.blocks.of_tensor) {
            if let Place::Arena(offset) = &mut tensor.place {
                *offset = block.map_or(0, |block| self.offsets[block]);
                debug_assert!(offset.is_multiple_of(ALIGNMENT));
                log::trace!("`{}` is at {offset} in {} memory", tensor.name, tensor.memory.name());
            }
        }
    }
}

/// The sum of the arenas.
pub(in crate::compile::schedule) fn total(arenas: [u64; 3]) -> u64 {
    arenas.into_iter().fold(0, u64::saturating_add)
}
