//! Sixteen lanes of F32 in each instruction set. Left to vectorize a product's loops by itself,
//! the compiler splits their vectors or turns to gathers.

use bytemuck::Pod;
use half::{bf16, f16};

pub(super) const LANES: usize = 16;

/// The side of a block that is transposed in registers.
pub(super) const SIDE: usize = 8;
pub(super) type Square = [[f32; SIDE]; SIDE];

/// An instruction set, of which a value proves that the CPU has it. All give the same bits.
pub(super) trait Simd: Copy {
    /// The same bytes as `[f32; LANES]`.
    type Vector: Pod;

    fn widen_f16(self, halves: [f16; LANES]) -> Self::Vector;
    fn widen_bf16(self, halves: [bf16; LANES]) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, rounded once.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Adds the upper half of the lanes to the lower, until one is left.
    fn total(self, vector: Self::Vector) -> f32;
    fn transpose(self, rows: Square) -> Square;
}

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    type Vector = [f32; LANES];

    #[inline(always)]
    fn widen_f16(self, halves: [f16; LANES]) -> Self::Vector {
        halves.map(f16::to_f32)
    }

    #[inline(always)]
    fn widen_bf16(self, halves: [bf16; LANES]) -> Self::Vector {
        halves.map(|half| f32::from_bits(u32::from(half.to_bits()) << 16))
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        std::array::from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
        std::array::from_fn(|lane| a[lane].mul_add(b[lane], c[lane]))
    }

    #[inline(always)]
    fn total(self, mut vector: Self::Vector) -> f32 {
        for half in [8, 4, 2, 1] {
            for lane in 0..half {
                vector[lane] += vector[lane + half];
            }
        }
        vector[0]
    }

    #[inline(always)]
    fn transpose(self, rows: Square) -> Square {
        std::array::from_fn(|column| rows.map(|row| row[column]))
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{LANES, SIDE, Simd, Square, bf16, f16};

    /// With FMA and F16C.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        /// # Safety
        /// The CPU has AVX2, FMA and F16C.
        pub unsafe fn new() -> Self {
            Self(())
        }
    }

    impl Simd for Avx2 {
        type Vector = [__m256; 2];

        #[inline(always)]
        fn widen_f16(self, halves: [f16; LANES]) -> Self::Vector {
            let [low, high]: [__m128i; 2] = cast(halves);
            // SAFETY: `self` proves the features.
            unsafe { [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)] }
        }

        #[inline(always)]
        fn widen_bf16(self, halves: [bf16; LANES]) -> Self::Vector {
            let [low, high]: [__m128i; 2] = cast(halves);
            // SAFETY: `self` proves the features.
            unsafe {
                let (low, high) = (_mm256_cvtepu16_epi32(low), _mm256_cvtepu16_epi32(high));
                cast([_mm256_slli_epi32::<16>(low), _mm256_slli_epi32::<16>(high)])
            }
        }

        #[inline(always)]
        fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
            // SAFETY: `self` proves the features.
            unsafe { [_mm256_add_ps(a[0], b[0]), _mm256_add_ps(a[1], b[1])] }
        }

        #[inline(always)]
        fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
            // SAFETY: `self` proves the features.
            unsafe { [_mm256_fmadd_ps(a[0], b[0], c[0]), _mm256_fmadd_ps(a[1], b[1], c[1])] }
        }

        #[inline(always)]
        fn total(self, [low, high]: Self::Vector) -> f32 {
            // SAFETY: `self` proves the features.
            unsafe {
                let [low, high]: [__m128; 2] = cast(_mm256_add_ps(low, high));
                let four = _mm_add_ps(low, high);
                let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
                _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
            }
        }

        /// Each round interleaves the upper rows with the lower: by halves, and twice by lanes.
        #[inline(always)]
        fn transpose(self, rows: Square) -> Square {
            let rows: [__m256; SIDE] = cast(rows);
            let mut result = rows;
            // SAFETY: `self` proves the features.
            unsafe {
                for row in 0..4 {
                    result[row] = _mm256_permute2f128_ps::<0x20>(rows[row], rows[row + 4]);
                    result[row + 4] = _mm256_permute2f128_ps::<0x31>(rows[row], rows[row + 4]);
                }
                for four in result.as_chunks_mut::<4>().0 {
                    for _ in 0..2 {
                        let [a, b, c, d] = *four;
                        *four = [
                            _mm256_unpacklo_ps(a, c),
                            _mm256_unpackhi_ps(a, c),
                            _mm256_unpacklo_ps(b, d),
                            _mm256_unpackhi_ps(b, d),
                        ];
                    }
                }
            }
            cast(result)
        }
    }

    #[derive(Clone, Copy)]
    pub struct Avx512(Avx2);

    impl Avx512 {
        /// # Safety
        /// The CPU has AVX-512F, AVX2, FMA and F16C.
        pub unsafe fn new() -> Self {
            Self(Avx2(()))
        }
    }

    impl Simd for Avx512 {
        type Vector = __m512;

        #[inline(always)]
        fn widen_f16(self, halves: [f16; LANES]) -> __m512 {
            // SAFETY: `self` proves the features.
            unsafe { _mm512_cvtph_ps(cast(halves)) }
        }

        #[inline(always)]
        fn widen_bf16(self, halves: [bf16; LANES]) -> __m512 {
            // SAFETY: `self` proves the features.
            unsafe { cast(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(cast(halves)))) }
        }

        #[inline(always)]
        fn add(self, a: __m512, b: __m512) -> __m512 {
            // SAFETY: `self` proves the features.
            unsafe { _mm512_add_ps(a, b) }
        }

        #[inline(always)]
        fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
            // SAFETY: `self` proves the features.
            unsafe { _mm512_fmadd_ps(a, b, c) }
        }

        #[inline(always)]
        fn total(self, vector: __m512) -> f32 {
            self.0.total(cast(vector))
        }

        #[inline(always)]
        fn transpose(self, rows: Square) -> Square {
            self.0.transpose(rows)
        }
    }
}
