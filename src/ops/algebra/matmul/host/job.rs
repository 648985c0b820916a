//! One product, cut into tiles.

use std::ops::Range;

use super::{
    Multiplication, Product,
    kernel::Block,
    memory::{Operand, Output},
};
use crate::{ops::numeric::lane::Lane, tensor::DType};

/// A part of one result, and the operands from its first row and its first column on. No size is 0.
pub(in crate::ops::algebra) struct Tile<'a> {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    pub a: Operand<'a>,
    pub b: Operand<'a>,
}

/// How a product is computed.
pub(super) struct Method {
    /// The most rows and columns of a tile.
    pub tile: [usize; 2],
    pub run: fn(&Job, Range<usize>),
}

/// A product in which no size is 0.
pub(super) struct Job<'a> {
    pub product: &'a Product,
    pub scale: f64,
    method: Method,
    a: Operand<'a>,
    b: Operand<'a>,
    output: Output<'a>,
}

impl<'a> Job<'a> {
    pub fn new(multiplication: Multiplication<'a>, method: Method) -> Self {
        let Multiplication { product, scale, inputs, output } = multiplication;
        let [a, b] = product.operands(inputs);
        Self {
            product,
            scale,
            method,
            a: Operand { bytes: a, layout: product.a },
            b: Operand { bytes: b, layout: product.b },
            output: Output::new(output, product.c.dtype),
        }
    }

    /// How many tiles a result has down and across.
    fn grid(&self) -> [usize; 2] {
        let [rows, columns] = self.method.tile;
        [self.product.m.div_ceil(rows), self.product.n.div_ceil(columns)]
    }

    pub fn tiles(&self) -> usize {
        let [down, across] = self.grid();
        self.product.matrices() * down * across
    }

    /// No two calls may have a tile in common.
    pub fn run(&self, tiles: Range<usize>) {
        (self.method.run)(self, tiles);
    }

    /// A tile, and the place of its first element in the output.
    fn tile(&self, index: usize) -> (Tile<'a>, usize) {
        let Product { m, n, k, c, .. } = *self.product;
        let ([rows, columns], [down, across]) = (self.method.tile, self.grid());
        let matrix = index / (down * across);
        let (row, column) = (index / across % down * rows, index % across * columns);
        let [a_start, b_start] = self.product.starts(matrix);
        let tile = Tile {
            rows: rows.min(m - row),
            depth: k,
            columns: columns.min(n - column),
            a: self.a.skip(a_start).starting_at(row, 0),
            b: self.b.skip(b_start).starting_at(0, column),
        };
        (tile, matrix * m * n + c.offset(row, column))
    }

    /// Calls `compute` with each tile and its sums, which start at 0, and writes them out.
    pub fn for_tiles<A: Lane>(
        &self,
        tiles: Range<usize>,
        mut compute: impl FnMut(&Tile, &mut [A]),
    ) {
        let (c, mut sums) = (self.product.c, Vec::new());
        for index in tiles {
            let (tile, first) = self.tile(index);
            sums.clear();
            sums.resize(tile.rows * tile.columns, A::zeroed());
            compute(&tile, &mut sums);
            for (row, sums) in sums.chunks_exact(tile.columns).enumerate() {
                // SAFETY: tiles do not overlap, and the pool gives each to one thread.
                unsafe { self.output.write(first + c.offset(row, 0), c.column_step, sums) };
            }
        }
    }

    /// A tile and its part of the output, which must be F32 in contiguous rows.
    pub fn tile_in_place(&self, index: usize) -> (Tile<'a>, Block) {
        let (c, (tile, first)) = (self.product.c, self.tile(index));
        assert!(c.dtype == DType::F32 && c.column_step == 1);
        let start = self.output.address_of(first, c.offset(tile.rows - 1, tile.columns));
        (tile, Block { start, pitch: c.row_step })
    }
}
