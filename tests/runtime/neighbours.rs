//! The user's own CUDA code beside ours, where only the test driver can tell. The conformance suite
//! has the cases that a GPU runs too.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use cudarc::driver::{
    CudaContext,
    sys::{self, CUstreamCaptureMode::*},
};
use streamplan::{ErrorKind, Inputs, Plan, Runtime, Target};

use crate::{diamond, diamond_result, driver::Session, mix, on_cuda};

#[test]
fn the_callers_capture_mode_is_put_back() {
    let _session = Session::new(0);
    let exchange = |mut mode| {
        // SAFETY: the pointer is to a local.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result().unwrap();
        mode
    };
    let mut runtime = on_cuda(&diamond()).build().unwrap();
    assert_eq!(exchange(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), CU_STREAM_CAPTURE_MODE_GLOBAL);
    for iteration in 0..3 {
        runtime.run(mix::inputs(iteration)).unwrap();
    }
    drop(runtime);
    assert_eq!(exchange(CU_STREAM_CAPTURE_MODE_GLOBAL), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

#[test]
fn graphs_of_built_ins_and_file_kernels_are_not_captured() {
    let session = Session::new(0);
    let builder = Runtime::builder(&Plan::load("tests/examples/saxpy.plan.ron").unwrap());
    // SAFETY: the kernel is the example's.
    let mut runtime = unsafe { builder.target(Target::Cuda(0)).trust_kernels() }.build().unwrap();
    for _ in 0..6 {
        let outputs = runtime.run(Inputs::new().host("x", &[2], &[1.0f32, 3.0])).unwrap();
        assert_eq!(outputs.get("y").unwrap().to_vec::<f32>().unwrap(), [3.0, 15.0]);
    }
    assert!(runtime.stats().graph_launches > 0);
    assert_eq!(session.calls("cuStreamBeginCapture"), 0);
}

#[test]
fn a_capture_that_the_user_spoils_is_tried_again() {
    // The second iteration makes calls 5 to 8, and is captured.
    for spoiled_call in 5..=8 {
        let session = Session::new(0);
        let context = CudaContext::new(0).unwrap();
        let (kernel, calls) = (mix::Kernel::default(), AtomicUsize::new(0));
        // SAFETY: as in `mix::bind`.
        let builder = unsafe {
            on_cuda(&diamond()).in_flight(1).device_fn("test.mix", move |step| {
                if calls.fetch_add(1, SeqCst) + 1 == spoiled_call {
                    let other = context.clone();
                    thread::spawn(move || other.synchronize()).join().unwrap().unwrap_err();
                }
                kernel.launch(step)
            })
        };
        let mut runtime = builder.build().unwrap();
        for iteration in 0..4 {
            let outputs = runtime.run(mix::inputs(iteration)).unwrap();
            assert_eq!(
                outputs.get("d").unwrap().to_vec::<i32>().unwrap(),
                diamond_result(iteration)
            );
        }
        assert_eq!(runtime.stats().graph_launches, 2);
        drop(runtime);
        session.take_violations();
    }
}

#[test]
fn a_stream_of_another_context_cannot_hold_a_result() {
    let session = Session::new(0);
    session.devices(2);
    let foreign = CudaContext::new(1).unwrap().new_stream().unwrap();
    let mut runtime = on_cuda(&diamond()).build().unwrap();
    let outputs = runtime.run(mix::inputs(0)).unwrap();
    let error = outputs.get("d").unwrap().use_on(&foreign).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert_eq!(error.to_string(), "the stream: it is in another CUDA context than the runtime");
    drop(outputs);
    runtime.run(mix::inputs(1)).unwrap();
}
