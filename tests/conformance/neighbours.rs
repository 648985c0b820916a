//! The user's own CUDA code, on other threads of the process.

use std::{
    ptr::null_mut,
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use cudarc::driver::{
    CudaContext,
    sys::{self, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL},
};
use streamplan::{Graph, ImageFolder, Inputs, Runtime, Target};

use crate::{
    builder,
    mix::{self, Case},
    options,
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

fn a_whole_life_passes_while_another_thread_captures(target: Target) {
    let context = CudaContext::new(0).unwrap();
    for seed in 0..20 {
        let case = Case::new(seed, mix::ALL_BACKENDS);
        let plan = case.graph.compile(&options()).unwrap();
        // The operator's module is the user's own to unload, after the capture.
        let kernel = Arc::new(mix::Kernel::default());
        let shared = kernel.clone();
        let builder = mix::bind(builder(&plan, target));
        // SAFETY: as in `mix::bind`.
        let builder = unsafe { builder.device_fn("test.mix", move |step| shared.launch(step)) };
        during_a_global_capture(&context, || {
            let mut runtime = builder.build().unwrap();
            // Results that are held make the runtime allocate.
            let held: Vec<_> =
                runtime.pipeline((0..9).map(mix::inputs)).map(Result::unwrap).collect();
            held.iter().for_each(|outputs| case.assert_right(outputs));
            drop(held);
            runtime.trim();
        });
    }
}

/// Builds a picture plan's runtime, and runs it until it has replayed graphs.
fn replay_pictures(target: Target) -> streamplan::Result<Runtime> {
    let graph = r#"(outputs: ["small"], nodes: [
        (name: "images", op: "read_images", backend: Cpu, params: (batch: 1, max_size: 64)),
        (name: "small", op: "resize", backend: Gpu, inputs: ["images"], params: (size: [8, 8]))])"#;
    let builder = builder(&Graph::parse(graph)?.compile(&options())?, target).replay(true);
    let mut runtime = builder.source("images", ImageFolder::new("plans/photos")).build()?;
    for outputs in runtime.pipeline((0..12).map(|_| Inputs::new())) {
        outputs?.get("small")?.to_vec::<u8>()?;
    }
    Ok(runtime)
}

fn pictures_are_replayed_while_another_thread_captures(target: Target) {
    during_a_global_capture(&CudaContext::new(0).unwrap(), || {
        assert!(replay_pictures(target).unwrap().stats().graph_launches > 0);
    });
}

fn the_user_may_synchronize_the_context_while_graphs_are_built(target: Target) {
    let (context, finished) = (CudaContext::new(0).unwrap(), AtomicBool::new(false));
    thread::scope(|threads| {
        threads.spawn(|| {
            while !finished.load(SeqCst) {
                context.synchronize().unwrap();
                thread::yield_now();
            }
        });
        let runtime = replay_pictures(target);
        finished.store(true, SeqCst);
        assert!(runtime.unwrap().stats().graph_launches > 0);
    });
}

conformance!(
    on CUDA:
    a_whole_life_passes_while_another_thread_captures,
    pictures_are_replayed_while_another_thread_captures,
    the_user_may_synchronize_the_context_while_graphs_are_built,
);
