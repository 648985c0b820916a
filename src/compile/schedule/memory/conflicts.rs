//! Which blocks can be live together, and the floor that this puts under an arena.
//!
//! This is a register allocator's interference graph. In the chain `a → b → c`, the outputs of `a`
//! and `b` are neighbours, as are those of `b` and `c`; those of `a` and `c` may share bytes.

use fixedbitset::FixedBitSet;

use super::{blocks::Blocks, happens_before::HappensBefore};
use crate::compile::schedule::{
    dag::{Lists, previous_on_stream},
    flow::{NetworkBuilder, SINK, SOURCE, UNBOUNDED},
};

/// The most bits in a table of steps by blocks, and the most pairs that are listed.
const TABLE_BITS: usize = 1 << 28;
const PAIRS: usize = 3_000_000;
/// The most arcs in the network that finds the floor, and the most visits to them.
const FLOOR_ARCS: usize = 100_000;
const FLOOR_BUDGET: usize = 4_000_000;

/// The blocks of one arena, numbered in order of their writers.
pub(super) struct Conflicts {
    pub bytes: Vec<u64>,
    neighbours: Lists<u32>,
    /// For each, those that are written only after it is dead.
    later: Vec<FixedBitSet>,
}

impl Conflicts {
    /// `None` where there are too many to list.
    pub fn new(blocks: &Blocks, members: &[usize], order: HappensBefore) -> Option<Self> {
        let (count, dag) = (members.len(), order.sweep.dag);
        if count.saturating_mul(dag.len().max(count)) > TABLE_BITS {
            return None;
        }
        let first_from =
            |step| members.partition_point(|&block| blocks.list[block].writer.index() < step);
        let written_by = |step: usize| first_from(step)..first_from(step + 1);

        // For each step, the blocks that are written after it.
        let mut after = vec![FixedBitSet::with_capacity(count); dag.len()];
        let previous = previous_on_stream(order.sweep.streams);
        for step in dag.steps().rev() {
            let (earlier, own) = after.split_at_mut(step.index());
            let written = written_by(step.index());
            for other in dag.parents(step).iter().chain(&previous[step]) {
                earlier[other.index()].union_with(&own[0]);
                earlier[other.index()].insert_range(written.clone());
            }
        }
        for (step, row) in after.iter_mut().enumerate() {
            row.insert_range(first_from((step + 1).saturating_add(order.window))..);
        }

        let mut later = Vec::with_capacity(count);
        let mut pairs = Vec::new();
        for (own, &block) in members.iter().enumerate() {
            let mut row = FixedBitSet::with_capacity(count);
            row.insert_range(..);
            for step in blocks.uses(block) {
                row.intersect_with(&after[step.index()]);
            }
            let mut settled = row.clone();
            settled.insert_range(..own + 1);
            pairs.extend(settled.zeroes().map(|neighbour| (own as u32, neighbour as u32)));
            if pairs.len() > PAIRS {
                return None;
            }
            later.push(row);
        }
        let both_ways = pairs.iter().flat_map(|&(a, b)| [(a as usize, b), (b as usize, a)]);
        let bytes = members.iter().map(|&block| blocks.list[block].bytes).collect();
        Some(Self { bytes, neighbours: Lists::group(count, both_ways), later })
    }

    /// The blocks that can be live together with this one.
    pub fn neighbours(&self, block: usize) -> impl ExactSizeIterator<Item = usize> {
        self.neighbours.get(block).iter().map(|&neighbour| neighbour as usize)
    }

    /// The heaviest set that can be live at once, if it is cheap to find. By Dilworth's theorem it
    /// is the total, less the most bytes that blocks can hand on to later ones.
    pub fn floor(&self) -> Option<u64> {
        let (freed, reused) = (|block| 2 + 2 * block, |block| 3 + 2 * block);
        let mut network = NetworkBuilder::default();
        for (block, &bytes) in self.bytes.iter().enumerate() {
            network.add(SOURCE, freed(block), bytes, 0);
            network.add(reused(block), SINK, bytes, 0);
            network.add(reused(block), freed(block), UNBOUNDED, 0);
        }
        let mut arcs = 0;
        for (block, later) in self.later.iter().enumerate() {
            let mut unreached = later.clone();
            while let Some(next) = unreached.minimum() {
                network.add(freed(block), reused(next), UNBOUNDED, 0);
                unreached.difference_with(&self.later[next]);
                unreached.remove(next);
                arcs += 1;
            }
            if arcs > FLOOR_ARCS {
                return None;
            }
        }
        Some(self.bytes.iter().sum::<u64>() - network.build().maximize(FLOOR_BUDGET)?)
    }
}
