//! The innermost loop of a large product: a *pass* of a few rows of `a` over one panel of `b`.
//!
//! The sums stay in twelve registers for the panel's whole depth. Each step loads one row of the
//! panel, and adds it to each row of sums, times that row's element of `a`, which is read in place.

use std::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

use bytemuck::{Zeroable, cast, cast_slice};

use super::simd::{LANES, Simd};
use crate::ops::numeric::prefetch::{Cache, prefetch};

/// The most rows of `a` in one pass.
pub(super) const ROWS: usize = 6;
/// A pass asks for one row of the next panel in so many steps.
pub(super) const STEPS_A_PREFETCH: usize = 4;

/// One row of a panel, or of a pass's sums.
pub(super) type Row<S, const WIDTH: usize> = [<S as Simd>::Vector; WIDTH];

/// Rows of memory that are due soon. They are `step` bytes apart, and need not exist.
#[derive(Clone, Copy)]
pub(super) struct Upcoming {
    pub next: *const u8,
    pub step: usize,
}

/// Some rows and columns of a result, which nothing else uses meanwhile.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub start: *mut f32,
    pub pitch: usize,
}

impl Block {
    pub fn starting_at(self, row: usize, column: usize) -> Self {
        Self { start: self.start.wrapping_add(row * self.pitch + column), ..self }
    }
}

/// Contiguous rows, `pitch` elements apart.
#[derive(Clone, Copy)]
pub(super) struct Lanes<'a> {
    pub elements: &'a [f32],
    pub pitch: usize,
}

impl Lanes<'_> {
    fn has(&self, rows: usize, columns: usize) -> bool {
        (rows - 1) * self.pitch + columns <= self.elements.len()
    }
}

pub(super) struct Pass<'a, S: Simd, const WIDTH: usize> {
    pub a: Lanes<'a>,
    pub rows: usize,
    pub panel: &'a mut [Row<S, WIDTH>],
    /// Set if the panel is still to be filled, from these rows. The pass does that on its way.
    pub unpacked: Option<Lanes<'a>>,
    /// How many of the panel's columns the result has.
    pub columns: usize,
    pub scale: f32,
    /// Whether the result holds an earlier panel's sums, to add to.
    pub adds: bool,
    pub result: Block,
    pub upcoming: Upcoming,
}

impl<S: Simd, const WIDTH: usize> Pass<'_, S, WIDTH> {
    /// # Safety
    /// `result` has `rows` by `columns` elements.
    #[inline(always)]
    pub unsafe fn run(mut self, simd: S) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.rows {
                1 => self.run_for::<1>(simd),
                2 => self.run_for::<2>(simd),
                3 => self.run_for::<3>(simd),
                4 => self.run_for::<4>(simd),
                5 => self.run_for::<5>(simd),
                ROWS => self.run_for::<ROWS>(simd),
                _ => unreachable!("a pass has 1 to {ROWS} rows"),
            }
        }
    }

    /// # Safety
    /// `result` has `R` by `columns` elements.
    #[inline(always)]
    unsafe fn run_for<const R: usize>(&mut self, simd: S) {
        assert!(self.a.has(R, self.panel.len()));
        for row in 0..R {
            let first = self.result.starting_at(row, 0).start;
            prefetch(slice_from_raw_parts(first, WIDTH * LANES), 0, Cache::First);
        }
        let mut sums = Sums::<S, WIDTH, R> {
            rows: [Zeroable::zeroed(); R],
            column: self.a.elements.as_ptr(),
            pitch: self.a.pitch,
        };
        if let Some(b) = self.unpacked {
            assert!(b.has(self.panel.len(), WIDTH * LANES));
            let mut source = b.elements.as_ptr();
            for place in self.panel.iter_mut() {
                // SAFETY: the assertions.
                unsafe {
                    let weights = source.cast::<Row<S, WIDTH>>().read_unaligned();
                    *place = weights;
                    sums.step(simd, weights);
                }
                source = source.wrapping_add(b.pitch);
            }
        } else {
            let (groups, rest) = self.panel.as_chunks::<STEPS_A_PREFETCH>();
            let mut next = self.upcoming.next;
            for group in groups {
                prefetch(slice_from_raw_parts(next, size_of::<Row<S, WIDTH>>()), 0, Cache::Second);
                next = next.wrapping_add(self.upcoming.step);
                for &weights in group {
                    // SAFETY: the first assertion.
                    unsafe { sums.step(simd, weights) };
                }
            }
            for &weights in rest {
                // SAFETY: as above.
                unsafe { sums.step(simd, weights) };
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.store(simd, sums.rows) };
    }

    /// # Safety
    /// `result` has `R` by `columns` elements.
    #[inline(always)]
    unsafe fn store<const R: usize>(&self, simd: S, sums: [Row<S, WIDTH>; R]) {
        let scale = cast([self.scale; LANES]);
        for (row, sums) in sums.into_iter().enumerate() {
            let first = self.result.starting_at(row, 0).start;
            if self.columns < WIDTH * LANES {
                // SAFETY: the caller's promise.
                let places = unsafe { &mut *slice_from_raw_parts_mut(first, self.columns) };
                for (place, sum) in places.iter_mut().zip(cast_slice::<_, f32>(&{ sums })) {
                    *place = sum.mul_add(self.scale, if self.adds { *place } else { 0.0 });
                }
                continue;
            }
            for (vector, sum) in sums.into_iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe {
                    let place = first.cast::<S::Vector>().add(vector);
                    let old = if self.adds { place.read_unaligned() } else { Zeroable::zeroed() };
                    place.write_unaligned(simd.mul_add(sum, scale, old));
                }
            }
        }
    }
}

struct Sums<S: Simd, const WIDTH: usize, const R: usize> {
    rows: [Row<S, WIDTH>; R],
    /// The next element in the first row of `a`.
    column: *const f32,
    pitch: usize,
}

impl<S: Simd, const WIDTH: usize, const R: usize> Sums<S, WIDTH, R> {
    /// # Safety
    /// Each of the `R` rows of `a` has another element.
    #[inline(always)]
    unsafe fn step(&mut self, simd: S, weights: Row<S, WIDTH>) {
        for (row, sums) in self.rows.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            let factor = cast([unsafe { *self.column.add(row * self.pitch) }; LANES]);
            for (sum, &weights) in sums.iter_mut().zip(&weights) {
                *sum = simd.mul_add(factor, weights, *sum);
            }
        }
        self.column = self.column.wrapping_add(1);
    }
}
