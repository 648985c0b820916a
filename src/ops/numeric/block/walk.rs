//! A view in the form that kernels follow. `walk.cuh` explains it, and has each struct's namesake.

use bytemuck::{Pod, Zeroable};

use super::View;
use crate::limits::RANK;

const MAX_SPAN: u64 = 4096;

/// Divides by multiplying, as in Granlund and Montgomery's "Division by invariant integers".
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::ops) struct Divisor {
    value: u64,
    multiplier: u64,
    shift: u64,
}

impl Divisor {
    /// Zero, the size of an axis along which no thread runs, counts as one.
    pub fn new(value: usize) -> Self {
        let value = value.max(1) as u128;
        let power = value.next_power_of_two();
        let multiplier = ((power - value) << 64) / value + 1;
        Self { value: value as u64, multiplier: multiplier as u64, shift: power.ilog2().into() }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Carry {
    period: Divisor,
    /// In two's complement.
    jump: u64,
    short_period: u32,
    reciprocal: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::ops) struct Walk {
    step: u64,
    carry_count: u64,
    carries: [Carry; RANK - 1],
}

impl Walk {
    /// For elements of `size` bytes.
    pub fn new(view: &View, size: usize) -> Self {
        let mut walk = Self::zeroed();
        walk.step = (view.axis(0).1 * size) as u64;
        walk.carry_count = view.rank() as u64 - 1;
        let mut period = 1;
        for axis in 1..view.rank() {
            let ((extent, stride), (_, next_stride)) = (view.axis(axis - 1), view.axis(axis));
            period *= extent;
            // A view has no axis of one element, and nothing walks one that has none.
            let short_period = (period as u64).clamp(2, MAX_SPAN);
            walk.carries[axis - 1] = Carry {
                period: Divisor::new(period),
                jump: (next_stride * size).wrapping_sub(extent * stride * size) as u64,
                short_period: short_period as u32,
                reciprocal: (1u64 << 32).div_ceil(short_period) as u32,
            };
        }
        walk
    }

    /// A walk whose every index stands for `run` neighbours along the view's innermost axis.
    pub fn in_runs(view: &View, size: usize, run: usize) -> Self {
        let (extent, stride) = view.axis(0);
        let outer = (1..view.rank()).rev().map(|axis| view.axis(axis));
        Self::new(&View::new(outer.chain([(extent.div_ceil(run), stride * run)])), size)
    }
}

/// The widest access, of at most 16 bytes, to which all of these addresses and sizes are aligned.
pub(in crate::ops) fn widest_unit(aligned: impl IntoIterator<Item = u64>) -> usize {
    1 << aligned.into_iter().fold(16, |bits, one| bits | one).trailing_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No test can run a kernel on indices this large.
    #[test]
    fn a_divisor_is_exact_below_two_to_the_63() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let value = (rng.u64(..) >> rng.u32(1..64)).max(1);
            let Divisor { multiplier, shift, .. } = Divisor::new(value as usize);
            let multiple = (rng.u64(..) >> rng.u32(1..64)) / value * value;
            for n in [multiple, multiple.saturating_sub(1), i64::MAX as u64] {
                let high = ((u128::from(n) * u128::from(multiplier)) >> 64) as u64;
                assert_eq!((high + n) >> shift, n / value, "{n} / {value}");
            }
        }
    }
}
