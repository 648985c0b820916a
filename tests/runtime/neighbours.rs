//! The user's own CUDA code, on other threads of the process.

use std::{
    ptr::null_mut,
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use cudarc::driver::{
    CudaContext,
    sys::{self, CUstreamCaptureMode::*},
};
use streamplan::{ErrorKind, Graph, ImageFolder, Inputs, Plan, Policy, Runtime, Target};

use crate::{
    compile, diamond, diamond_result,
    driver::Session,
    mix::{self, Case},
    on_cuda,
};

/// Runs `work` while another thread does `begin`, waits, and does `end`.
fn meanwhile<T>(begin: impl FnOnce() -> T + Send, work: impl FnOnce(), end: impl FnOnce(T) + Send) {
    let (barrier, work) = (Barrier::new(2), std::panic::AssertUnwindSafe(work));
    thread::scope(|threads| {
        threads.spawn(|| {
            let begun = begin();
            barrier.wait();
            barrier.wait();
            end(begun);
        });
        barrier.wait();
        let outcome = std::panic::catch_unwind(work);
        barrier.wait();
        outcome.unwrap();
    });
}

/// As `torch.cuda.graph` captures by default. The capture must still be valid at its end.
fn during_a_global_capture(context: &Arc<CudaContext>, work: impl FnOnce()) {
    let begin = || {
        let stream = context.new_stream().unwrap();
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        stream
    };
    meanwhile(begin, work, |stream| {
        let mut graph = null_mut();
        // SAFETY: the stream is capturing, and the graph is this thread's.
        unsafe {
            sys::cuStreamEndCapture(stream.cu_stream(), &mut graph).result().unwrap();
            sys::cuGraphDestroy(graph).result().unwrap();
        }
    });
}

#[test]
fn a_whole_life_passes_while_another_thread_captures() {
    for seed in 0..20 {
        let session = Session::new(seed);
        let context = CudaContext::new(0).unwrap();
        let case = Case::new(seed, mix::ALL_BACKENDS);
        let plan = compile(&case.graph, Policy::Dfs);
        // The operator's module is the user's own to unload, after the capture.
        let kernel = Arc::new(mix::Kernel::default());
        let shared = kernel.clone();
        // SAFETY: as in `mix::bind`.
        let builder = unsafe { on_cuda(&plan).device_fn("test.mix", move |it| shared.launch(it)) };
        during_a_global_capture(&context, || {
            let mut runtime = builder.in_flight(2).build().unwrap();
            // Results that are held make the runtime allocate.
            let held: Vec<_> =
                runtime.pipeline((0..9).map(mix::inputs)).map(Result::unwrap).collect();
            held.iter().for_each(|outputs| case.assert_right(outputs));
            drop(held);
            runtime.trim();
        });
        drop((kernel, context));
        session.assert_clean();
    }
}

#[test]
fn pictures_are_read_while_another_thread_captures() {
    let session = Session::new(0);
    let context = CudaContext::new(0).unwrap();
    during_a_global_capture(&context, || {
        let mut runtime = small_pictures();
        for outputs in runtime.pipeline((0..12).map(|_| Inputs::new())) {
            assert_eq!(outputs.unwrap().get("dark").unwrap().to_vec::<u8>().unwrap().len(), 192);
        }
        assert!(runtime.stats().graph_launches > 0);
    });
    drop(context);
    session.assert_clean();
}

fn small_pictures() -> Runtime {
    let graph = r#"(outputs: ["dark"], nodes: [
        (name: "images", op: "read_images", backend: Cpu, params: (batch: 1, max_size: 64)),
        (name: "small", op: "resize", backend: Gpu, inputs: ["images"], params: (size: [8, 8])),
        (name: "dark", op: "minimum", backend: Gpu, inputs: ["small"], params: (scalar: 99))])"#;
    let builder = Runtime::builder(&compile(&Graph::parse(graph).unwrap(), Policy::Auto));
    builder
        .target(Target::Cuda(0))
        .source("images", ImageFolder::new("plans/photos"))
        .build()
        .unwrap()
}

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
fn the_user_may_synchronize_the_context_while_graphs_are_built() {
    let session = Session::new(0);
    let context = CudaContext::new(0).unwrap();
    // A built-in, and a kernel from the graph's file.
    let builder = Runtime::builder(&Plan::load("tests/examples/saxpy.plan.ron").unwrap());
    // SAFETY: the kernel is the example's.
    let mut saxpy = unsafe { builder.target(Target::Cuda(0)).trust_kernels() }.build().unwrap();
    let mut pictures = small_pictures();
    let finished = AtomicBool::new(false);
    thread::scope(|threads| {
        threads.spawn(|| {
            while !finished.load(SeqCst) {
                context.synchronize().unwrap();
                thread::yield_now();
            }
        });
        let results: Vec<_> = (0..12)
            .map(|_| {
                pictures.run(Inputs::new())?;
                saxpy.run(Inputs::new().host("x", &[2], &[1.0f32, 3.0]))?.get("y")?.to_vec::<f32>()
            })
            .collect();
        finished.store(true, SeqCst);
        results.into_iter().for_each(|y| assert_eq!(y.unwrap(), [3.0, 15.0]));
    });
    assert!(saxpy.stats().graph_launches > 0 && pictures.stats().graph_launches > 0);
    // The other thread may not have called at the wrong moment, but there was none.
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
