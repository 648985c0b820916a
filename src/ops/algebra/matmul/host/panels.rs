//! Products of many rows in F32 or halves, on CPUs with AVX2 or AVX-512.
//!
//! A *panel* is 16 or 32 columns of `b`, packed so that it stays in the first-level cache. All the
//! tile's rows of `a` pass over it, six at a time, from the second-level cache:
//!
//! ```text
//!          a              b                 result
//!   pass 0 ──────┐    ┌─┬─┬─────┐      ┌─┬─┬─────┐
//!   pass 1 ──────┤  x │0│1│ ... │  =   ├─┤ │     │
//!   pass 2 ──────┘    └─┴─┴─────┘      └─┴─┴─────┘
//! ```
//!
//! The first pass packs the panel as it reads it, and later ones ask for the next panel's memory.
//! So a weight is read where it lies, at little more cost than one that was packed beforehand.

use std::{cell::Cell, ops::Range};

use bytemuck::{cast_slice_mut, pod_align_to_mut};
use multiversion::{multiversion, target::match_target};

use super::{
    Product,
    job::{Job, Method, Tile},
    kernel::{Block, Lanes, Pass, ROWS, Row, STEPS_A_PREFETCH, Upcoming},
    memory::Operand,
    packing::pack,
    simd::{self, LANES, Simd},
};
use crate::tensor::DType;

/// The deepest panel. Sums are cut by the depth alone, so they do not depend on the tiles.
const DEPTH: usize = 384;
/// That many rows of `a`, at that depth, fill under half of a second-level cache of 512 KiB.
const TILE_ROWS: usize = 22 * ROWS;
/// A multiple of every panel's width.
const NARROWEST_TILE: usize = 2 * LANES;

#[multiversion(targets("x86_64+avx2+fma+f16c"))]
pub(super) fn is_fast_here() -> bool {
    match_target! {
        "x86_64+avx2+fma+f16c" => true,
        _ => false,
    }
}

pub(super) fn method(product: &Product) -> Method {
    let down = product.m.div_ceil(TILE_ROWS);
    let rows = product.m.div_ceil(down).next_multiple_of(ROWS);
    // Wide tiles read less of `a`, and narrow ones let the threads finish together.
    let all_columns = product.matrices().saturating_mul(down * product.n);
    // Each tile widens its own halves of `a`.
    let fewest = if product.a.dtype == DType::F32 { 1 } else { 96 };
    let columns = (all_columns / 64).clamp(fewest, 256).next_multiple_of(NARROWEST_TILE);
    Method { tile: [rows, columns], run: multiply }
}

thread_local! {
    /// Kept, since clearing a new panel would add 3% to a narrow tile.
    static PANEL: Cell<Vec<f32>> = const { Cell::new(Vec::new()) };
    /// The first of the tiles that this thread was last given.
    static LAST_START: Cell<usize> = const { Cell::new(0) };
}

/// On which side of a tile the thread's next one is likely to be. It guides only the prefetching.
#[derive(Clone, Copy)]
enum Heading {
    Left = -1,
    Right = 1,
}

fn multiply(job: &Job, tiles: Range<usize>) {
    let (c, scale) = (job.product.c, job.scale as f32);
    let mut rooms = [Vec::new(), Vec::new(), PANEL.take()];
    if c.dtype == DType::F32 && c.column_step == 1 {
        // The pool's helpers work from the end backwards.
        let last_start = LAST_START.replace(tiles.start);
        let is_helper = tiles.end == last_start || (tiles.end == job.tiles() && tiles.start > 0);
        for (forwards, backwards) in tiles.clone().zip(tiles.rev()) {
            let (index, heading) =
                if is_helper { (backwards, Heading::Left) } else { (forwards, Heading::Right) };
            let (tile, result) = job.tile_in_place(index);
            // SAFETY: tiles do not overlap, and the pool gives each to one thread.
            unsafe { multiply_tile(&tile, scale, heading, &mut rooms, result) };
        }
    } else {
        job.for_tiles(tiles, |tile, sums| multiply_dense(tile, scale, &mut rooms, sums));
    }
    let [.., panel] = rooms;
    PANEL.set(panel);
}

/// For widened parts of `a` and of `b`, and for the panel.
pub(super) type Rooms = [Vec<f32>; 3];

pub(super) fn multiply_dense(tile: &Tile, scale: f32, rooms: &mut Rooms, sums: &mut [f32]) {
    assert_eq!(sums.len(), tile.rows * tile.columns);
    let result = Block { start: sums.as_mut_ptr(), pitch: tile.columns };
    // SAFETY: the assertion.
    unsafe { multiply_tile(tile, scale, Heading::Right, rooms, result) };
}

/// # Safety
/// `result` has the tile's rows and columns.
#[multiversion(targets("x86_64+avx512f+avx2+fma+f16c", "x86_64+avx2+fma+f16c"))]
unsafe fn multiply_tile(
    tile: &Tile<'_>,
    scale: f32,
    heading: Heading,
    rooms: &mut Rooms,
    result: Block,
) {
    // SAFETY: the caller's promise, and each version is chosen only if the CPU has its features.
    unsafe {
        match_target! {
            "x86_64+avx512f+avx2+fma+f16c" => {
                multiply_in::<_, 2>(simd::x86::Avx512::new(), tile, scale, heading, rooms, result)
            },
            "x86_64+avx2+fma+f16c" => {
                multiply_in::<_, 1>(simd::x86::Avx2::new(), tile, scale, heading, rooms, result)
            },
            _ => multiply_in::<_, 1>(simd::Portable, tile, scale, heading, rooms, result),
        }
    }
}

/// A panel is `WIDTH` vectors wide.
///
/// # Safety
/// As for `multiply_tile`.
#[inline(always)]
unsafe fn multiply_in<S: Simd, const WIDTH: usize>(
    simd: S,
    tile: &Tile,
    scale: f32,
    heading: Heading,
    [a_room, b_room, panel_room]: &mut Rooms,
    result: Block,
) {
    let (width, passes) = (WIDTH * LANES, tile.rows.div_ceil(ROWS));
    let deepest = tile.depth.div_ceil(tile.depth.div_ceil(DEPTH));
    // One more row leaves room to align it.
    panel_room.resize(panel_room.len().max((deepest + 1) * width), 0.0);
    let (_, whole_panel, _) = pod_align_to_mut::<f32, Row<S, WIDTH>>(panel_room);

    for first in (0..tile.depth).step_by(deepest) {
        let depth = deepest.min(tile.depth - first);
        let panel = &mut whole_panel[..depth];
        let (elements, pitch) = tile.a.starting_at(0, first).rows([tile.rows, depth], a_room);
        for column in (0..tile.columns).step_by(width) {
            let (b, columns) =
                (tile.b.starting_at(first, column), width.min(tile.columns - column));
            let mut unpacked = pack(simd, b, [columns, width], b_room, cast_slice_mut(panel));
            let next = if column + width < tile.columns {
                (first, (column + width) as isize)
            } else if first + depth < tile.depth {
                (first + depth, 0)
            } else {
                (0, heading as isize * tile.columns as isize)
            };
            let mut upcoming = upcoming(tile.b, next, [depth, width]);
            // The passes are equally tall, since one of few rows would wait for its own sums.
            let (shortest, taller) = (tile.rows / passes, tile.rows % passes);
            let mut row = 0;
            for pass in 0..passes {
                let rows = shortest + usize::from(pass < taller);
                let is_asking = (1..=STEPS_A_PREFETCH).contains(&pass);
                let step = if is_asking { upcoming.step } else { 0 };
                let pass = Pass::<S, WIDTH> {
                    a: Lanes { elements: &elements[row * pitch..], pitch },
                    rows,
                    panel,
                    unpacked: unpacked.take(),
                    columns,
                    scale,
                    adds: first > 0,
                    result: result.starting_at(row, column),
                    upcoming: Upcoming { step, ..upcoming },
                };
                // SAFETY: these rows and columns are the tile's.
                unsafe { pass.run(simd) };
                upcoming.next = upcoming.next.wrapping_add(step * (depth / STEPS_A_PREFETCH));
                row += rows;
            }
        }
    }
}

/// The memory of the panel that starts at this row and column, which may lie outside `b`.
fn upcoming(b: Operand, (row, column): (usize, isize), [depth, width]: [usize; 2]) -> Upcoming {
    let (layout, size) = (b.layout, b.layout.dtype.size());
    let step = match [layout.row_step, layout.column_step] {
        [step, 1] => step,
        // Whole columns are one stretch. The CPU finds parts of columns well enough by itself.
        [1, step] if step == depth => width,
        _ => 0,
    };
    let offset = (row * layout.row_step) as isize + column * layout.column_step as isize;
    let next = b.bytes.as_ptr().wrapping_offset(offset * size as isize);
    Upcoming { next, step: step * size }
}

#[cfg(test)]
mod tests {
    use bytemuck::cast_slice;

    use super::{super::Strided, *};

    /// The wide panel is AVX-512's, which this CPU may lack.
    #[test]
    fn every_width_and_layout_gives_the_same_sums() {
        let mut rng = fastrand::Rng::with_seed(1);
        for [rows, depth, columns] in [[1, 1, 1], [7, 9, 33], [14, DEPTH + 3, 17], [33, 18, 72]] {
            // Sums of these are exact in any order.
            let mut values = |count| (0..count).map(|_| f32::from(rng.i8(-9..9))).collect();
            let (a, b): (Vec<f32>, Vec<f32>) = (values(rows * depth), values(2 * depth * columns));
            for [row_step, column_step] in [[columns, 1], [1, depth], [2 * columns, 2]] {
                let operand = |values, row_step, column_step| Operand {
                    bytes: cast_slice(values),
                    layout: Strided { dtype: DType::F32, row_step, column_step },
                };
                let (left, right) = (operand(&a, depth, 1), operand(&b, row_step, column_step));
                let tile = Tile { rows, depth, columns, a: left, b: right };
                let mut wanted = vec![0.0; rows * columns];
                for (place, sum) in wanted.iter_mut().enumerate() {
                    let (row, column) = (place / columns, place % columns);
                    for k in 0..depth {
                        *sum += 0.5 * a[row * depth + k] * b[right.layout.offset(k, column)];
                    }
                }

                let (mut found, mut rooms) = (vec![f32::NAN; wanted.len()], Rooms::default());
                multiply_dense(&tile, 0.5, &mut rooms, &mut found);
                assert_eq!(found, wanted);
                found.fill(f32::NAN);
                let result = Block { start: found.as_mut_ptr(), pitch: columns };
                // SAFETY: `found` has the tile's size.
                unsafe {
                    multiply_in::<_, 2>(
                        simd::Portable,
                        &tile,
                        0.5,
                        Heading::Left,
                        &mut rooms,
                        result,
                    )
                };
                assert_eq!(found, wanted);
            }
        }
    }
}
