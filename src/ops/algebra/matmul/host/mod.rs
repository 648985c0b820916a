//! Products on the host. The result is cut into tiles, and one thread makes the whole of a tile's
//! sums, so no result depends on the number of threads.

mod few_rows;
mod job;
mod kernel;
mod memory;
mod packing;
mod panels;
mod simd;
mod streaming;
mod tiles;

use half::{bf16, f16};

use self::job::{Job, Method};
pub(in crate::ops::algebra) use self::{
    job::Tile,
    memory::{Operand, Output},
};
pub(in crate::ops::algebra) use super::product::Strided;
use super::{
    MATMUL,
    product::{FEW_ROWS, Product},
};
use crate::{
    ops::CpuCall,
    pool::{Pool, Work},
    tensor::DType::{BF16, F16, F32, F64, I32, I64},
};

/// A product and its memory. `inputs` are in the node's order.
pub(super) struct Multiplication<'a> {
    pub product: &'a Product,
    pub scale: f64,
    pub inputs: [&'a [u8]; 2],
    pub output: &'a mut [u8],
}

pub(super) fn multiply(call: &CpuCall, product: &Product, scale: f64) {
    let (inputs, output) = ([call.input(0), call.input(1)], call.output(0));
    multiply_all(call.pool, [Multiplication { product, scale, inputs, output }]);
}

/// The products' tiles are one parallel loop. Each result has the bits that it would have alone.
pub(super) fn multiply_all<'a>(pool: &Pool, all: impl IntoIterator<Item = Multiplication<'a>>) {
    let mut jobs = Vec::new();
    for multiplication in all {
        let product = multiplication.product;
        if product.is_empty() || product.k == 0 {
            multiplication.output.fill(0);
        } else {
            jobs.push(Job::new(multiplication, method(product)));
        }
    }
    let Some(first) = jobs.first() else { return };
    let elements = jobs.iter().map(|job| job.product.multiplications()).sum();
    let ns: f64 = jobs.iter().map(|job| job.product.host_ns()).sum();
    let ns_per_element = (ns / elements as f64) as f32;
    let work = Work { op: MATMUL.name, dtype: first.product.c.dtype, elements, ns_per_element };
    pool.for_ranges(work, jobs.iter().map(Job::tiles).sum(), |mut tiles| {
        for job in &jobs {
            let count = job.tiles();
            if tiles.start < count && !tiles.is_empty() {
                job.run(tiles.start..tiles.end.min(count));
            }
            tiles = tiles.start.saturating_sub(count)..tiles.end.saturating_sub(count);
        }
    });
}

fn method(product: &Product) -> Method {
    let b = product.b;
    let can_stream = product.m <= FEW_ROWS && (b.row_step == 1 || b.column_step == 1);
    // A pass reads the rows of `a` where they lie.
    let can_pass = product.a.column_step == 1 && panels::is_fast_here();
    match b.dtype {
        F16 if can_stream => few_rows::method::<f16>(product),
        BF16 if can_stream => few_rows::method::<bf16>(product),
        F32 if can_stream => few_rows::method::<f32>(product),
        F16 | BF16 | F32 if can_pass => panels::method(product),
        F16 | BF16 | F32 => tiles::method::<f32>(product),
        F64 => tiles::method::<f64>(product),
        I32 => tiles::method::<i32>(product),
        I64 => tiles::method::<i64>(product),
        other => unreachable!("`matmul` refuses {other}"),
    }
}

/// Multiplies on one thread, for an operator that has a parallel loop of its own.
#[derive(Default)]
pub(in crate::ops::algebra) struct Multiplier {
    rooms: panels::Rooms,
}

impl Multiplier {
    /// `b` is of F16, BF16 or F32, and its rows or its columns are contiguous.
    pub fn multiply(&mut self, tile: &Tile, scale: f32, result: &mut Vec<f32>) {
        result.clear();
        result.resize(tile.rows * tile.columns, 0.0);
        if tile.rows > FEW_ROWS && panels::is_fast_here() {
            return panels::multiply_dense(tile, scale, &mut self.rooms, result);
        } else if tile.rows > FEW_ROWS {
            let [a_room, b_room, _] = &mut self.rooms;
            return tiles::multiply_tile(tile, scale.into(), [a_room, b_room], result);
        }
        let stream = match tile.b.layout.dtype {
            F16 => few_rows::multiply_tile::<f16>,
            BF16 => few_rows::multiply_tile::<bf16>,
            _ => few_rows::multiply_tile::<f32>,
        };
        stream(tile, tile.b.layout.column_step != 1, scale, &mut self.rooms[0], result);
    }
}
