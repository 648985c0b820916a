//! Running kernels, and the limits of a launch.

use std::ptr::null_mut;

use half::{bf16, f16};

use crate::raw::*;

fn run(gpu: &Gpu, name: &str, grid: [u32; 3], block: [u32; 3], shared: u32, values: &[u64]) {
    assert_eq!(launch(gpu.function(name), grid, block, shared, null_mut(), values), CUDA_SUCCESS);
}

#[test]
fn each_thread_runs_once() {
    for seed in 0..8 {
        let gpu = Gpu::new(seed);
        let counts = upload(&[0; 24 * 105]);
        run(&gpu, "model_positions", [2, 3, 4], [7, 5, 3], 0, &[counts]);
        assert_eq!(read(counts, 24 * 105), [1; 24 * 105]);
    }
}

#[test]
fn barriers_and_shuffles_sum_a_picture() {
    let gpu = Gpu::new(0);
    let values: Vec<u32> = (0..224 * 224).collect();
    let total = upload(&[0]);
    run(&gpu, "model_sum", [392, 1, 1], [128, 1, 1], 0, &[total, upload(&values)]);
    assert_eq!(read(total, 1), [values.iter().sum::<u32>()]);
}

#[test]
fn votes_and_narrow_shuffles() {
    let gpu = Gpu::new(0);
    let votes = words(128);
    run(&gpu, "model_votes", [1; 3], [32, 1, 1], 0, &[votes]);
    let expected = (0..32).flat_map(|lane: u32| {
        [0x4924_9249, 5, if lane % 8 < 2 { lane } else { lane - 2 }, lane / 16 * 16 + 3]
    });
    assert_eq!(read(votes, 128), expected.collect::<Vec<_>>());
}

#[test]
fn a_missing_barrier_shows() {
    let gpu = Gpu::new(0);
    let values: Vec<u32> = (0..1024).collect();
    for with_barrier in [1, 0] {
        let address = upload(&values);
        run(&gpu, "model_reverse", [1; 3], [1024, 1, 1], 4096, &[address, with_barrier]);
        assert_eq!(read(address, 1024).iter().rev().eq(&values), with_barrier == 1);
    }
}

#[test]
fn shared_memory_does_not_survive_a_launch() {
    let gpu = Gpu::new(0);
    let seen = words(2);
    for (write, first) in [(0, u32::MAX), (1, 5), (0, u32::MAX)] {
        run(&gpu, "model_unwritten_shared", [1; 3], [2, 1, 1], 4, &[seen, write]);
        assert_eq!(read(seen, 2), [first, u32::MAX]);
    }
}

#[test]
fn narrowing_agrees_with_the_half_crate() {
    let gpu = Gpu::new(0);
    let mut random = fastrand::Rng::with_seed(1);
    // Clearing low bits makes ties common.
    let values = std::iter::repeat_with(|| random.u32(..) & !0 << random.u32(..16));
    let values: Vec<_> = values.filter(|&bits| !f32::from_bits(bits).is_nan()).take(8192).collect();
    let address = upload(&values);
    run(&gpu, "model_narrow", [32, 1, 1], [256, 1, 1], 0, &[address]);
    let expected = values.iter().map(|&bits| f32::from_bits(bits)).map(|x| {
        u32::from(f16::from_f32(x).to_bits()) | u32::from(bf16::from_f32(x).to_bits()) << 16
    });
    assert!(expected.eq(read(address, values.len())));
}

#[test]
fn launch_limits_are_enforced() {
    let gpu = Gpu::new(0);
    let (set, sum) = (gpu.function("model_set"), gpu.function("model_sum"));
    let values = [words(1), 0];
    for (function, grid, block, shared, message) in [
        (set, [0, 1, 1], [1; 3], 0, "the grid"),
        (set, [1, 65536, 1], [1; 3], 0, "the grid"),
        (set, [1; 3], [33, 32, 1], 0, "the block is"),
        (set, [1; 3], [1, 1, 65], 0, "the block is"),
        (sum, [1; 3], [129, 1, 1], 0, "launch bounds"),
        (set, [1; 3], [1; 3], 48 * 1024 + 1, "shared memory"),
        (sum, [1; 3], [1; 3], 48 * 1024, "shared memory"),
    ] {
        let launched = launch(function, grid, block, shared, null_mut(), &values);
        gpu.refused(launched, CUDA_ERROR_INVALID_VALUE, message);
    }
    let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    ok!(cuFuncSetAttribute(set, attribute, 100_000));
    run(&gpu, "model_set", [1; 3], [1; 3], 100_000, &values);
    assert_eq!(read(values[0], 1), [0]);
}
