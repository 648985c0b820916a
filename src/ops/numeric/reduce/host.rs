//! Reduces on the host. The order of operations depends on the shape alone, never on the threads.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Function, Reduce, run::ReducedShape};
use crate::ops::{
    CpuCall,
    numeric::{
        block::{self, BLOCK, CHUNK, Reader, View},
        lane::{Lane, fold_into, maximum, minimum, select_all, zip},
    },
};

/// With at most this many outputs, threads share the reduced axes instead of the outputs.
const FEW_OUTPUTS: usize = 8 * BLOCK;
const MOST_PARTS: usize = 64;

/// The order in which the input is read.
struct Walk {
    view: View,
    length: usize,
    outputs: usize,
    /// `Some(inner)` reads `[outer, length, inner]`, one outer index at a time. `None` reads
    /// `[length, outputs]`, which is better where that has long rows or few of them.
    by_outer: Option<usize>,
}

impl Walk {
    fn new(ReducedShape { kept, reduced, outer, length, inner }: ReducedShape) -> Self {
        let by_outer = (inner < BLOCK / 4 && length > 16).then_some(inner);
        let before = |&&(_, stride): &&(usize, usize)| by_outer.is_some() && stride >= inner * 2;
        let (front, back) = kept.split_at(kept.iter().take_while(before).count());
        let view = View::new(front.iter().chain(&reduced).chain(back).copied());
        Self { view, length, outputs: outer * inner, by_outer }
    }

    /// How many outputs are made together.
    fn group(&self) -> usize {
        self.by_outer.map_or(BLOCK, |inner| BLOCK / inner * inner)
    }
}

/// [`fold_into`] for a function that picks one of its operands. In place, that compiles to masked
/// stores, which are many times slower on AMD's processors.
fn select_into<A: Lane>(totals: &mut [A], values: &[A], select: impl Fn(A, A) -> A + Copy) {
    let mut room = [A::zeroed(); BLOCK / 4];
    for (totals, values) in totals.chunks_mut(room.len()).zip(values.chunks(room.len())) {
        let count = totals.len().min(values.len());
        zip(totals, values, &mut room, select);
        totals[..count].copy_from_slice(&room[..count]);
    }
}

impl Reduce {
    fn fold<A: Lane>(&self, totals: &mut [A], values: &[A]) {
        match self.function {
            Function::Sum | Function::Mean => fold_into(totals, values, A::add),
            Function::Min => select_into(totals, values, minimum),
            Function::Max => select_into(totals, values, maximum),
        }
    }

    /// Reduces `rows` for a group of outputs that starts at `first`.
    fn reduce_group<A: Lane>(
        &self,
        walk: &Walk,
        reader: &mut Reader,
        rows: Range<usize>,
        first: usize,
        totals: &mut [A],
    ) {
        let identity = A::of(self.identity(A::DTYPE));
        totals.fill(identity);
        let Some(inner) = walk.by_outer else {
            for row in rows {
                self.fold(totals, reader.lanes(row * walk.outputs + first, totals.len(), &[]));
            }
            return;
        };
        if inner == 1 && matches!(self.function, Function::Min | Function::Max) {
            for (index, total) in totals.iter_mut().enumerate() {
                for row in rows.clone().step_by(BLOCK) {
                    let values = reader.lanes(
                        (first + index) * walk.length + row,
                        BLOCK.min(rows.end - row),
                        &[],
                    );
                    *total = match self.function {
                        Function::Min => select_all(*total, values, minimum),
                        Function::Max => select_all(*total, values, maximum),
                        Function::Sum | Function::Mean => unreachable!("sums keep their order"),
                    };
                }
            }
            return;
        }
        // Several rows lie side by side in the lanes, which are then folded in halves.
        let side_by_side = (BLOCK / inner).min(rows.len());
        let (mut room, width) = ([identity; BLOCK], side_by_side * inner);
        for (index, totals) in totals.chunks_mut(inner).enumerate() {
            let base = (first + index * inner) * walk.length;
            let (start, end) = (base + rows.start * inner, base + rows.end * inner);
            room[..width].fill(identity);
            for at in (start..end).step_by(width) {
                self.fold(&mut room[..width], reader.lanes(at, width.min(end - at), &[]));
            }
            let mut left = side_by_side;
            while left > 1 {
                let (low, high) = room[..left * inner].split_at_mut(left.div_ceil(2) * inner);
                self.fold(low, high);
                left = left.div_ceil(2);
            }
            totals.copy_from_slice(&room[..inner]);
        }
    }

    /// Stores at most a block of totals.
    fn finish<A: Lane>(&self, length: usize, totals: &mut [A], output: &mut [u8]) {
        if self.function == Function::Mean {
            for total in cast_slice_mut::<A, f64>(totals).iter_mut() {
                *total /= length as f64;
            }
        }
        block::convert(A::DTYPE, cast_slice(totals), self.output.dtype, output);
    }

    pub(super) fn run_in<A: Lane>(&self, call: &CpuCall) {
        let (input, output) = (Some(call.input(0)), call.output::<u8>(0));
        if output.is_empty() {
            return;
        }
        let walk = Walk::new(ReducedShape::new(call.input_shape(0), &self.axes));
        let (&Walk { length, outputs, .. }, group) = (&walk, walk.group());
        let (size, identity) = (self.output.dtype.size(), A::of(self.identity(A::DTYPE)));
        let work = self.cost.work(self.name, self.from, length * outputs);
        // A part that took a short piece of each long row would miss the cache on every one.
        let long_pieces = walk.by_outer.map_or(length / 16, |inner| length * inner / (16 * BLOCK));
        let parts = (length * outputs / CHUNK).min(long_pieces).min(length / 16).min(MOST_PARTS);
        if outputs > FEW_OUTPUTS || parts < 2 {
            let chunk =
                (CHUNK / length.max(1)).max(1).next_multiple_of(walk.by_outer.unwrap_or(group));
            return call.pool.for_chunks(work, output, chunk * size, |task, output| {
                let (mut reader, mut room) =
                    (Reader::new(input, &walk.view, self.from), [identity; BLOCK]);
                for (index, output) in output.chunks_mut(group * size).enumerate() {
                    let (first, totals) =
                        (task * chunk + index * group, &mut room[..output.len() / size]);
                    self.reduce_group(&walk, &mut reader, 0..length, first, totals);
                    self.finish(length, totals, output);
                }
            });
        }
        let mut partial = vec![identity; parts * outputs];
        call.pool.for_chunks(work, &mut partial, outputs, |part, totals| {
            let mut reader = Reader::new(input, &walk.view, self.from);
            let rows = part * length / parts..(part + 1) * length / parts;
            for (index, totals) in totals.chunks_mut(group).enumerate() {
                self.reduce_group(&walk, &mut reader, rows.clone(), index * group, totals);
            }
        });
        let (totals, others) = partial.split_at_mut(outputs);
        for part in others.chunks(outputs) {
            self.fold(totals, part);
        }
        for (totals, output) in totals.chunks_mut(BLOCK).zip(output.chunks_mut(BLOCK * size)) {
            self.finish(length, totals, output);
        }
    }
}
