//! Injected failures, and kernels that go wrong.

use std::ptr::null_mut;

use crate::{driver::Session, raw::*};

#[test]
fn only_the_nth_call_fails() {
    let gpu = Gpu::new(0);
    gpu.session.fail("cuMemAlloc", 2, CUDA_ERROR_OUT_OF_MEMORY).fail("*", 4, CUDA_ERROR_UNKNOWN);
    let results = [(); 5].map(|()| cu!(cuMemAlloc_v2(&mut 0, 4)));
    let fine = CUDA_SUCCESS;
    assert_eq!(results, [fine, CUDA_ERROR_OUT_OF_MEMORY, fine, CUDA_ERROR_UNKNOWN, fine]);
    assert_eq!(gpu.session.calls("cuMemAlloc"), 5);
    assert_eq!(gpu.session.report().live.device_bytes, 12);
}

#[test]
fn a_device_fault_comes_late_and_stays() {
    let gpu = Gpu::new(0);
    let (stream, word, fault) = (stream(), words(1), CUDA_ERROR_ECC_UNCORRECTABLE);
    gpu.session.fault_kernel(2, fault);
    (0..3).for_each(|_| gpu.set(stream, word, 1));
    let event = recorded(stream);
    assert_eq!(cu!(cuEventSynchronize(event)), fault);
    assert_eq!(cu!(cuEventQuery(event)), fault);
    assert_eq!(cu!(cuMemAlloc_v2(&mut 0, 4)), fault);
    assert_eq!(gpu.session.report().executed().len(), 1);

    assert_eq!(cu!(cuMemFree_v2(word)), fault);
    assert_eq!(cu!(cuEventDestroy_v2(event)), fault);
    assert_eq!(cu!(cuStreamDestroy_v2(stream)), fault);
    assert_eq!(cu!(cuModuleUnload(gpu.module)), fault);
    ok!(cuDevicePrimaryCtxRelease_v2(0));
    gpu.session.assert_clean();
}

#[test]
fn a_wrong_kernel_faults_and_the_next_one_runs() {
    let (address, misaligned) = (CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_MISALIGNED_ADDRESS);
    for (kernel, threads, argument, code, message) in [
        ("model_poke", 1, 10, address, "wrote at offset 40 of an allocation of 40 bytes"),
        ("model_poke", 1, -1, address, "at offset -4 of an allocation"),
        ("model_poke", 1, 64, address, "at offset 256 of an allocation of 40 bytes"),
        ("model_wide_poke", 1, 1, misaligned, "misaligned access of 16 bytes; at line"),
        ("model_unwritten_shared", 3, 1, address, "offset 8 of 8 bytes of static shared"),
        ("model_reverse", 2, 1, address, "of 0 bytes of dynamic shared memory"),
        ("model_deadlock", 2, 0, CUDA_ERROR_LAUNCH_TIMEOUT, "wait for each other"),
    ] {
        let gpu = Gpu::new(0);
        gpu.launch(kernel, threads, null_mut(), &[words(10), argument as i64 as u64]);
        gpu.refused(cu!(cuCtxSynchronize()), code, message);
        drop(gpu);
        assert!(crate::order::fork_and_join(&Gpu::new(0), false));
    }
}

#[test]
#[should_panic(expected = "CUDA was misused, with seed 4")]
fn a_violation_that_nobody_takes_fails_the_test() {
    let _session = Session::new(4);
    cu!(cuInit(1));
}

#[test]
#[should_panic(expected = "resources were leaked")]
fn a_leak_is_not_clean() {
    Gpu::new(0).session.assert_clean();
}
