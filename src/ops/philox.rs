//! Philox 4x32-10 (Salmon and others, 2011), a counter-based generator.
//!
//! A draw is a pure function of a sample's key, a node's salt and an index, so no order of threads
//! or iterations can change it. `philox.cuh` gives the same bits on the device.

const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// The random numbers of one node for one sample. Each index is an independent draw.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draws {
    pub key: u64,
    pub salt: u64,
}

impl Draws {
    /// Draws `4 * block` to `4 * block + 3`, for the price of one.
    #[inline(always)]
    pub fn block(self, block: u64) -> [u32; 4] {
        let halves = |number: u64| [number as u32, (number >> 32) as u32];
        let ([mut a, mut b], [mut c, mut d]) = (halves(block), halves(self.salt));
        let mut key = halves(self.key);
        for _ in 0..10 {
            let [low_a, high_a] = halves(u64::from(a) * MULTIPLIERS[0]);
            let [low_c, high_c] = halves(u64::from(c) * MULTIPLIERS[1]);
            (a, b, c, d) = (high_c ^ b ^ key[0], low_c, high_a ^ d ^ key[1], low_a);
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        [a, b, c, d]
    }

    pub fn bits(self, index: u64) -> u32 {
        self.block(index / 4)[(index % 4) as usize]
    }

    /// Uniform in `[0, 1)`.
    pub fn unit(self, index: u64) -> f32 {
        unit(self.bits(index))
    }

    /// Uniform from `low` to `high`. The multiply-add is fused, as it is on the device.
    pub fn uniform(self, index: u64, low: f32, high: f32) -> f32 {
        self.unit(index).mul_add(high - low, low)
    }

    /// A whole number in `0..count`, or 0 if `count` is 0.
    pub fn below(self, index: u64, count: u32) -> u32 {
        ((u64::from(self.bits(index)) * u64::from(count)) >> 32) as u32
    }

    /// Never true at probability 0, and always at 1.
    pub fn chance(self, index: u64, probability: f32) -> bool {
        self.unit(index) < probability
    }
}

/// The top 24 bits as a number in `[0, 1)`.
#[inline(always)]
pub(crate) fn unit(bits: u32) -> f32 {
    (bits >> 8) as f32 / (1 << 24) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `kat_vectors` in Random123, the authors' library.
    #[test]
    fn gives_the_published_vectors() {
        let zeros = Draws { key: 0, salt: 0 }.block(0);
        assert_eq!(zeros, [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        let ones = Draws { key: u64::MAX, salt: u64::MAX }.block(u64::MAX);
        assert_eq!(ones, [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        let pi = Draws { key: 0x299f_31d0_a409_3822, salt: 0x0370_7344_1319_8a2e };
        assert_eq!(
            pi.block(0x85a3_08d3_243f_6a88),
            [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
        );
    }

    #[test]
    fn derived_draws_keep_to_their_ranges() {
        assert_eq!((unit(0), unit(u32::MAX)), (0.0, 1.0 - f32::EPSILON / 2.0));
        let draws = Draws { key: 0, salt: 0 };
        assert_eq!(draws.bits(2), 0xbc57_ac4c);
        for index in 0..1000 {
            assert!((-2.0..=3.0).contains(&draws.uniform(index, -2.0, 3.0)));
            assert!(draws.below(index, 7) < 7 && draws.below(index, 0) == 0);
            assert!(draws.chance(index, 1.0) && !draws.chance(index, 0.0));
        }
    }
}
