//! The two types in which the host computes on floating-point rows, and loops over them.

use std::{
    borrow::Cow,
    ops::{Add, Mul, Sub},
};

use bytemuck::{cast_slice, cast_slice_mut};

use crate::{
    ops::numeric::{
        block::{self, BLOCK},
        lane::{Lane, vectorized},
        math,
    },
    tensor::DType,
};

pub(super) trait Real:
    Lane + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Into<f64>
{
    fn nearest(value: f64) -> Self;
    /// The exponential of a number that is not positive.
    fn exp_to_one(self) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn exp_to_one(self) -> Self {
        math::exp_to_one(self)
    }
}

impl Real for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    fn exp_to_one(self) -> Self {
        self.exp()
    }
}

/// Elements of `dtype` as lanes, which are a copy only if the types differ.
pub(super) fn widened<A: Lane>(dtype: DType, bytes: &[u8]) -> Cow<'_, [A]> {
    if dtype == A::DTYPE && !bytes.is_empty() {
        return Cow::Borrowed(cast_slice(bytes));
    }
    let mut lanes = vec![A::zeroed(); bytes.len() / dtype.size()];
    block::convert(dtype, bytes, A::DTYPE, cast_slice_mut(&mut lanes));
    Cow::Owned(lanes)
}

/// Partial results in progress at once.
const LANES: usize = 16;

/// Adds the upper half of the lanes to the lower, or the like, until one is left.
#[inline(always)]
fn halving<T: Copy>(mut lanes: [T; LANES], join: impl Fn(T, T) -> T) -> T {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// Folds each value into the lane of its position.
#[inline(always)]
fn fold_lanes<A: Real>(first: A, values: &[A], fold: impl Fn(A, A) -> A) -> [A; LANES] {
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut lanes = [first; LANES];
    for group in groups {
        for (lane, &value) in lanes.iter_mut().zip(group) {
            *lane = fold(*lane, value);
        }
    }
    for (lane, &value) in lanes.iter_mut().zip(rest) {
        *lane = fold(*lane, value);
    }
    lanes
}

/// The sum of `term` over `values`. Blocks are added in F64, so a long row stays accurate.
#[inline(always)]
pub(super) fn sum<A: Real>(values: &[A], term: impl Fn(A) -> A) -> f64 {
    let mut total = 0.0;
    for block in values.chunks(BLOCK) {
        let lanes = fold_lanes(A::zeroed(), block, |sum, value| sum + term(value));
        total += halving(lanes, |a, b| a + b).into();
    }
    total
}

#[inline(always)]
pub(super) fn update<A: Copy>(values: &mut [A], function: impl Fn(A) -> A) {
    for value in values {
        *value = function(*value);
    }
}

vectorized! {
    /// A row of nothing but minus infinity becomes zeros.
    pub(super) fn softmax<A: Real>(values: &mut [A]) {
        let lowest = A::nearest(f64::NEG_INFINITY);
        // This passes over a NaN, which then spoils the row by way of the sum.
        let greater = |a: A, b: A| if b > a { b } else { a };
        let peak = halving(fold_lanes(lowest, values, greater), greater);
        if peak == lowest && values.iter().all(|&value| value == lowest) {
            return values.fill(A::zeroed());
        }
        update(values, #[inline(always)] |value| (value - peak).exp_to_one());
        let factor = A::nearest(1.0 / sum(values, |value| value));
        update(values, |value| value * factor);
    }
}
