//! Elementary functions of `f32` without branches or calls, so that loops over them vectorize.
//! Each reduces its argument and sums a polynomial, which is a Taylor series but for `erf`
//! and `gelu`.

pub mod double;
mod power;

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E, TAU};

pub use power::pow;

/// What `LN_2` lacks of ln 2.
const LN_2_REST: f32 = (std::f64::consts::LN_2 - LN_2 as f64) as f32;

/// Adding this leaves the nearest whole number in the low bits.
const SHIFT: f32 = (3 << 22) as f32;

/// Coefficients start with the highest power.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

/// `n` and `q` for which `exp(x) = 2^n (1 + q)`.
#[inline(always)]
fn split_exp(x: f32) -> (i32, f32) {
    let shifted = x.mul_add(LOG2_E, SHIFT);
    let n = shifted - SHIFT;
    let r = n.mul_add(-LN_2_REST, n.mul_add(-LN_2, x));
    let tail = polynomial(r, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5]);
    (shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as i32, (r * r).mul_add(tail, r))
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (n, q) = split_exp(x.clamp(-105.0, 89.0));
    // Two factors reach the subnormal results, which one could not.
    (1.0 + q) * power_of_two(n >> 1) * power_of_two(n - (n >> 1))
}

/// [`exp`] of a number that is not positive, with the same bits. It computes nothing from a masked
/// score, whose underflow would cost some CPUs a hundred cycles.
#[inline(always)]
pub fn exp_to_one(x: f32) -> f32 {
    let vanishes = x < -105.0;
    let (n, q) = split_exp(if vanishes { 0.0 } else { x });
    let scaled = (1.0 + q) * power_of_two(n.wrapping_add(64)) * power_of_two(-64);
    if vanishes { 0.0 } else { scaled }
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let (n, q) = split_exp(2.0 * x.abs().clamp(0.0, 10.0));
    let exp_less_one = power_of_two(n).mul_add(q, power_of_two(n) - 1.0);
    (exp_less_one / (exp_less_one + 2.0)).copysign(x)
}

/// `n` and `m` for which a positive `x = 2^n m`, with `m` as near to 1 as can be.
#[inline(always)]
fn split_log(x: f32) -> (i32, f32) {
    let (normal, bias) = if x < f32::MIN_POSITIVE { (x * power_of_two(23), 23) } else { (x, 0) };
    let n = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    (n - bias, f32::from_bits(normal.to_bits().wrapping_sub((n << 23) as u32)))
}

#[inline(always)]
pub fn log(x: f32) -> f32 {
    let (n, m) = split_log(x);
    let s = (m - 1.0) / (m + 1.0);
    let series = polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    let finite = (n as f32).mul_add(LN_2, s * series);
    let special = if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    };
    if (x > 0.0) & (x < f32::INFINITY) { finite } else { special }
}

/// The polynomials are fitted for the least greatest error, which is below 2^-29.
#[inline(always)]
pub fn erf(x: f32) -> f32 {
    /// `erf(x) / x - 1` in `x^2`, up to 1.
    const NEAR: [f32; 7] = [
        7.853811e-5,
        -8.01018e-4,
        0.0051883264,
        -0.026853811,
        0.112835854,
        -0.37612626,
        0.12837917,
    ];
    /// `log(1 - erf(x))` in `x - 1`, from there to 4, where `erf` rounds to 1.
    const FAR: [f32; 7] = [
        1.8557574e-4,
        -0.0018261706,
        0.009890904,
        -0.041500695,
        -0.8431183,
        -2.6389668,
        -1.8496056,
    ];
    let size = x.abs();
    let near = polynomial(x * x, NEAR).mul_add(size, size);
    let far = 1.0 - exp(polynomial(size.clamp(1.0, 4.0) - 1.0, FAR));
    (if size < 1.0 { near } else { far }).copysign(x)
}

/// [`polynomial`] as two chains of half the length, of the even and of the odd powers.
#[inline(always)]
fn split_polynomial<const N: usize>(x: f32, pairs: [[f32; 2]; N]) -> f32 {
    let ([mut odd, mut even], square) = (pairs[0], x * x);
    for pair in &pairs[1..] {
        (odd, even) = (odd.mul_add(square, pair[0]), even.mul_add(square, pair[1]));
    }
    odd.mul_add(x, even)
}

/// `max(x, 0) - |x| tail`, where `tail` is the normal distribution's share beyond `|x|`. Both
/// polynomials are fitted for the least greatest error in that share.
#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    /// Beyond this, the share is below 1e-9.
    const REACH: f32 = 6.0;
    /// `log2(tail)` in `|x|`.
    const LOG_TAIL: [[f32; 2]; 4] = [
        [8.851836e-6, -5.7644746e-5],
        [-4.071364e-4, 0.0073633445],
        [-0.052666754, -0.4591643],
        [-1.1511089, -1.0],
    ];
    /// `2^r`, for `r` within a half of 0.
    const POWER: [[f32; 2]; 3] =
        [[0.0013264739, 0.009671517], [0.055507336, 0.24022242], [LN_2 - 2e-7, 1.0]];
    let size = if x.abs() < REACH { x.abs() } else { 0.0 };
    let log_tail = split_polynomial(size, LOG_TAIL);
    let shifted = log_tail + SHIFT;
    let fraction = split_polynomial(log_tail - (shifted - SHIFT), POWER);
    let tail = f32::from_bits(fraction.to_bits().wrapping_add(shifted.to_bits() << 23));
    size.mul_add(-tail, if x < 0.0 { 0.0 } else { x })
}

pub fn gelu_of_f64(x: f64) -> f64 {
    let share = 0.5 + 0.5 * erf_of_f64(x * std::f64::consts::FRAC_1_SQRT_2);
    if share == 0.0 { 0.0 } else { x * share }
}

/// The standard library links the C library's, but does not offer it yet.
pub fn erf_of_f64(x: f64) -> f64 {
    // SAFETY: this is C99's signature, and the function takes any number.
    unsafe extern "C" {
        safe fn erf(x: f64) -> f64;
    }
    erf(x)
}

/// From this size on, [`sin`] and [`cos`] give NaN, and the caller asks the C library.
const LARGE_ANGLE: f32 = (1 << 20) as f32;

/// The sine of `size` and this many more quarter turns, by the steps of `sine.cuh`.
#[inline(always)]
fn turned_sine(size: f32, more: u32) -> f32 {
    /// A quarter turn, as a sum.
    const QUARTER: [f32; 3] = [FRAC_PI_2, -4.371139e-8, -1.7151245e-15];
    const ODD: [f32; 4] = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
    const EVEN: [f32; 6] = [-1.0 / 3_628_800.0, 1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];
    let shifted = size.mul_add(FRAC_2_PI, SHIFT);
    let (n, quarters) = (shifted - SHIFT, shifted.to_bits().wrapping_add(more));
    let r = n.mul_add(-QUARTER[2], n.mul_add(-QUARTER[1], n.mul_add(-QUARTER[0], size)));
    let (sin, cos) = (polynomial(r * r, ODD).mul_add(r * r * r, r), polynomial(r * r, EVEN));
    let value = if quarters & 1 == 1 { cos } else { sin };
    if size < LARGE_ANGLE {
        f32::from_bits(value.to_bits() ^ (quarters & 2) << 30)
    } else {
        f32::NAN
    }
}

#[inline(always)]
pub fn sin(x: f32) -> f32 {
    turned_sine(x.abs(), x.to_bits() >> 31 << 1)
}

#[inline(always)]
pub fn cos(x: f32) -> f32 {
    turned_sine(x.abs(), 1)
}

/// The sine and cosine of `turn / 2^32` of a full circle.
#[inline(always)]
pub fn sin_cos(turn: u32) -> (f32, f32) {
    let quarter = turn.wrapping_add(1 << 29) >> 30;
    let r = turn.wrapping_sub(quarter << 30) as i32 as f32 * (TAU / (1u64 << 32) as f32);
    let sin = r * polynomial(r * r, [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0]);
    let cos = polynomial(r * r, [1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
    let (sin, cos) = if quarter & 1 == 1 { (cos, -sin) } else { (sin, cos) };
    if quarter & 2 == 2 { (-sin, -cos) } else { (sin, cos) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_within_3_ulp(ours: fn(f32) -> f32, exact: fn(f64) -> f64) {
        let edges =
            [0.0, -0.0, 1.0, 88.7, 88.8, -103.9, f32::INFINITY, f32::NEG_INFINITY, f32::MAX];
        for x in (0..=u32::MAX).step_by(40_009).map(f32::from_bits).chain(edges) {
            let (found, wanted) = (ours(x), exact(x.into()) as f32);
            let close = found.to_bits().abs_diff(wanted.to_bits()) <= 3;
            assert!(if wanted.is_nan() { found.is_nan() } else { close }, "{x}: {found}, {wanted}");
        }
    }

    #[test]
    fn functions_are_accurate_over_all_of_f32() {
        assert_within_3_ulp(exp, f64::exp);
        assert_within_3_ulp(log, f64::ln);
        assert_within_3_ulp(tanh, f64::tanh);
        assert_within_3_ulp(erf, erf_of_f64);
    }

    #[test]
    fn the_exponential_of_scores_has_the_same_bits() {
        let edges = [0.0, -87.4, -103.9, -105.0, f32::MIN, f32::NEG_INFINITY];
        let negative = (1 << 31..f32::MIN.to_bits()).step_by(20_011).map(f32::from_bits);
        for x in negative.chain(edges) {
            assert_eq!(exp_to_one(x).to_bits(), exp(x).to_bits(), "{x}");
        }
        assert!(exp_to_one(f32::NAN).is_nan());
    }

    #[test]
    fn gelu_is_within_its_stated_error() {
        let near = (-70_000..70_000).map(|step| step as f32 * 1e-4);
        for x in (0..=u32::MAX).step_by(40_009).map(f32::from_bits).chain(near) {
            let error = (f64::from(gelu(x)) - gelu_of_f64(x.into())).abs();
            let allowed = 2e-7 * f64::from(x.abs()) + 1e-45;
            assert!(if x.is_nan() { gelu(x).is_nan() } else { error <= allowed }, "{x}: {error}");
        }
    }

    #[test]
    fn sine_and_cosine_are_accurate_below_large_angles() {
        // Cancellation is worst next to a quarter turn.
        let quarters =
            (0..660_000).step_by(7).map(|n| (f64::from(n) * std::f64::consts::FRAC_PI_2) as f32);
        let spread = (0..LARGE_ANGLE.to_bits()).step_by(40_009).map(f32::from_bits);
        for x in quarters.chain(spread).flat_map(|x| [x, -x]) {
            let (exact_sin, exact_cos) = f64::from(x).sin_cos();
            for (found, wanted) in [(sin(x), exact_sin as f32), (cos(x), exact_cos as f32)] {
                assert!(found.to_bits().abs_diff(wanted.to_bits()) <= 2, "{x}: {found}, {wanted}");
            }
        }
    }

    #[test]
    fn sine_and_cosine_go_round_the_circle() {
        for turn in (0..=u32::MAX).step_by(400_009) {
            let exact = (f64::from(turn) / 2f64.powi(32) * std::f64::consts::TAU).sin_cos();
            let (sin, cos) = sin_cos(turn);
            assert!((f64::from(sin) - exact.0).abs().max((f64::from(cos) - exact.1).abs()) < 2e-7);
        }
    }
}
