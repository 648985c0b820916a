//! Products of many rows that `panels.rs` does not take: of F64, of integers, with a transposed
//! `a`, and on other CPUs.
//!
//! A tile adds up the products of panels, so halves are widened one panel at a time.
//! `matrixmultiply` multiplies panels of floating point, on the calling thread.

use std::ops::Range;

use bytemuck::cast_slice;

use super::{
    Product,
    job::{Job, Method, Tile},
    memory::Operand,
};
use crate::ops::numeric::lane::{Lane, fold_into};

const TILE_ROWS: usize = 256;
/// A multiple of the depth at which `matrixmultiply` cuts its own panels. Long stretches of a
/// weight's rows come from memory faster than short ones.
const PANEL_DEPTH: usize = 768;

/// Lanes, with every element of `rows` by `columns` among them.
pub(super) struct Panel<'a, A> {
    lanes: &'a [A],
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a, A: Lane> Panel<'a, A> {
    fn new(lanes: &'a [A], [rows, columns]: [usize; 2], steps: [usize; 2]) -> Self {
        let [row_step, column_step] = steps;
        assert!((rows - 1) * row_step + (columns - 1) * column_step < lanes.len());
        Self { lanes, rows, columns, row_step, column_step }
    }

    fn with_contiguous_rows(operand: Operand<'a>, size: [usize; 2], room: &'a mut Vec<A>) -> Self {
        let (lanes, pitch) = operand.rows(size, room);
        Self::new(lanes, size, [pitch, 1])
    }

    /// The start of `operand`, in place if it is of lanes, or else widened in the order of memory.
    fn of(operand: Operand<'a>, [rows, columns]: [usize; 2], room: &'a mut Vec<A>) -> Self {
        let layout = operand.layout;
        if layout.dtype == A::DTYPE {
            let steps = [layout.row_step, layout.column_step];
            Self::new(cast_slice(operand.bytes), [rows, columns], steps)
        } else if layout.row_step == 1 {
            let (lanes, pitch) = operand.transposed().rows([columns, rows], room);
            Self::new(lanes, [rows, columns], [1, pitch])
        } else {
            Self::with_contiguous_rows(operand, [rows, columns], room)
        }
    }
}

pub(super) trait Multiply: Lane {
    /// Whether `add_product` needs each row of `b` to be contiguous.
    const NEEDS_ROWS: bool;

    /// `sums += scale * a b`.
    fn add_product(a: &Panel<Self>, b: &Panel<Self>, scale: f64, sums: &mut [Self]);
}

macro_rules! by_library {
    ($lane:ty, $gemm:path) => {
        impl Multiply for $lane {
            const NEEDS_ROWS: bool = false;

            fn add_product(a: &Panel<Self>, b: &Panel<Self>, scale: f64, sums: &mut [Self]) {
                let (m, k, n) = (a.rows, a.columns, b.columns);
                assert!(b.rows == k && sums.len() == m * n);
                // SAFETY: a panel holds all its elements, and the sizes agree.
                unsafe {
                    $gemm(
                        m,
                        k,
                        n,
                        scale as $lane,
                        a.lanes.as_ptr(),
                        a.row_step as isize,
                        a.column_step as isize,
                        b.lanes.as_ptr(),
                        b.row_step as isize,
                        b.column_step as isize,
                        1.0,
                        sums.as_mut_ptr(),
                        n as isize,
                        1,
                    );
                }
            }
        }
    };
}

by_library!(f32, matrixmultiply::sgemm);
by_library!(f64, matrixmultiply::dgemm);

macro_rules! by_rows {
    ($lane:ty) => {
        impl Multiply for $lane {
            const NEEDS_ROWS: bool = true;

            /// Integers have no scale.
            fn add_product(a: &Panel<Self>, b: &Panel<Self>, _scale: f64, sums: &mut [Self]) {
                for (row, sums) in sums.chunks_exact_mut(b.columns).enumerate() {
                    for depth in 0..a.columns {
                        let value = a.lanes[row * a.row_step + depth * a.column_step];
                        fold_into(sums, &b.lanes[depth * b.row_step..], |sum, weight| {
                            sum.wrapping_add(value.wrapping_mul(weight))
                        });
                    }
                }
            }
        }
    };
}

by_rows!(i32);
by_rows!(i64);

pub(super) fn method<A: Multiply>(product: &Product) -> Method {
    // Wide tiles pack less of `a`, and narrow ones give more threads something to do.
    let all_columns = product.matrices() * product.m.div_ceil(TILE_ROWS) * product.n;
    let columns = (all_columns / 16).next_power_of_two().clamp(96, 256);
    Method { tile: [TILE_ROWS, columns], run: multiply::<A> }
}

fn multiply<A: Multiply>(job: &Job, tiles: Range<usize>) {
    let (a_room, b_room) = (&mut Vec::new(), &mut Vec::new());
    job.for_tiles(tiles, |tile, sums| multiply_tile::<A>(tile, job.scale, [a_room, b_room], sums));
}

/// `sums` start at 0.
pub(super) fn multiply_tile<A: Multiply>(
    tile: &Tile,
    scale: f64,
    [a_room, b_room]: [&mut Vec<A>; 2],
    sums: &mut [A],
) {
    for first in (0..tile.depth).step_by(PANEL_DEPTH) {
        let depth = PANEL_DEPTH.min(tile.depth - first);
        let a = Panel::of(tile.a.starting_at(0, first), [tile.rows, depth], a_room);
        let (b, size) = (tile.b.starting_at(first, 0), [depth, tile.columns]);
        let b = if A::NEEDS_ROWS {
            Panel::with_contiguous_rows(b, size, b_room)
        } else {
            Panel::of(b, size, b_room)
        };
        A::add_product(&a, &b, scale, sums);
    }
}
