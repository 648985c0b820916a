//! Capture, replay, and the rules of capture.

use std::{ptr::null_mut, thread};

use sys::CUstreamCaptureMode_enum::*;

use crate::raw::*;

pub fn begin(stream: sys::CUstream) {
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

fn end(stream: sys::CUstream) -> CUresult {
    cu!(cuStreamEndCapture(stream, &mut null_mut()))
}

pub fn captured(stream: sys::CUstream, issue: impl FnOnce()) -> sys::CUgraphExec {
    let mut graph = null_mut();
    begin(stream);
    issue();
    ok!(cuStreamEndCapture(stream, &mut graph));
    made!(cuGraphInstantiateWithFlags(graph, 0))
}

#[test]
fn a_graph_runs_only_when_launched_and_never_beside_itself() {
    for seed in 0..10 {
        let gpu = Gpu::new(seed);
        let (first, second, x, y) = (stream(), stream(), upload(&[1]), words(1));
        let graph = captured(first, || {
            gpu.launch("model_add", 1, first, &[y, x, x]);
            ok!(cuMemcpyDtoDAsync_v2(x, y, 4, first));
        });
        assert_eq!(read(x, 1), [1]);
        for stream in [first, second, first] {
            ok!(cuGraphLaunch(graph, stream));
        }
        ok!(cuGraphExecDestroy(graph));
        assert_eq!(read(x, 1), [8]);
    }
}

#[test]
fn an_illegal_call_invalidates_the_capture() {
    let gpu = Gpu::new(0);
    let (own, other, word) = (stream(), stream(), words(1));
    let (outside, graph) = (recorded(other), captured(other, || ()));
    let check = |call: &dyn Fn() -> CUresult, code, words| {
        begin(own);
        gpu.refused(call(), code, words);
        assert_eq!(cu!(cuMemsetD8Async(word, 0, 4, own)), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        assert_eq!(end(own), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        ok!(cuStreamSynchronize(own));
    };
    let unsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    check(&|| cu!(cuStreamSynchronize(own)), unsupported, "is capturing");
    check(&|| cu!(cuGraphLaunch(graph, own)), unsupported, "is capturing");
    check(&|| cu!(cuCtxSynchronize()), unsupported, "is capturing");
    check(&|| cu!(cuMemAlloc_v2(&mut 0, 4)), unsupported, "unsafe");
    check(&|| cu!(cuMemFree_v2(word)), unsupported, "unsafe");
    check(&|| cu!(cuEventQuery(outside)), unsupported, "unsafe");
    check(&|| cu!(cuEventQuery(recorded(own))), CUDA_ERROR_CAPTURED_EVENT, "in a capture");
    let wait = || cu!(cuStreamWaitEvent(own, outside, 0));
    check(&wait, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "outside the capture");
}

#[test]
fn a_fork_must_be_joined_and_ended_where_it_began() {
    let gpu = Gpu::new(0);
    let (main, side, word) = (stream(), stream(), words(1));
    begin(main);
    follow(side, main);
    gpu.set(side, word, 1);
    gpu.refused(end(main), CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "not joined");
    gpu.refused(end(side), CUDA_ERROR_ILLEGAL_STATE, "not capturing");

    begin(main);
    follow(side, main);
    gpu.refused(end(side), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "another stream");
    assert_eq!(end(main), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

    begin(main);
    let handle = main as usize;
    let ended = thread::spawn(move || end(handle as _)).join().unwrap();
    gpu.refused(ended, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread");

    begin(main);
    begin(side);
    let merged = cu!(cuStreamWaitEvent(main, recorded(side), 0));
    gpu.refused(merged, CUDA_ERROR_STREAM_CAPTURE_MERGE, "another capture");
}

#[test]
fn a_captured_event_is_useless_until_it_is_recorded_again() {
    let gpu = Gpu::new(0);
    let (stream, mut event) = (stream(), null_mut());
    captured(stream, || event = recorded(stream));
    gpu.refused(cu!(cuStreamWaitEvent(stream, event, 0)), CUDA_ERROR_CAPTURED_EVENT, "has ended");
    gpu.refused(cu!(cuEventSynchronize(event)), CUDA_ERROR_CAPTURED_EVENT, "in a capture");
    ok!(cuEventRecord(event, stream));
    ok!(cuEventSynchronize(event));
}

#[test]
fn the_legacy_stream_stays_out_of_captures() {
    let gpu = Gpu::new(0);
    let (blocking, word) = (made!(cuStreamCreate(0)), words(1));
    let begun = cu!(cuStreamBeginCapture_v2(null_mut(), CU_STREAM_CAPTURE_MODE_RELAXED));
    gpu.refused(begun, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "legacy");
    begin(blocking);
    let filled = cu!(cuMemsetD8Async(word, 0, 4, null_mut()));
    gpu.refused(filled, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "legacy");
}

#[test]
fn only_a_global_capture_binds_other_threads() {
    let (global, local) = (CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    for (capture, mut other, allowed) in
        [(global, global, false), (global, local, true), (local, global, true)]
    {
        let gpu = Gpu::new(0);
        let stream = stream();
        let event = recorded(stream) as usize;
        ok!(cuStreamBeginCapture_v2(stream, capture));
        let query = thread::spawn(move || {
            ok!(cuThreadExchangeStreamCaptureMode(&mut other));
            cu!(cuEventQuery(event as _))
        });
        assert_eq!(query.join().unwrap() == CUDA_SUCCESS, allowed);
        assert_eq!(end(stream) == CUDA_SUCCESS, allowed);
        assert_eq!(gpu.session.take_violations().is_empty(), allowed);
    }
}

#[test]
fn no_mode_lets_another_thread_synchronize_the_context() {
    let modes = [
        CU_STREAM_CAPTURE_MODE_GLOBAL,
        CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        CU_STREAM_CAPTURE_MODE_RELAXED,
    ];
    for mode in modes {
        let gpu = Gpu::new(0);
        let (stream, context) = (stream(), gpu.context as usize);
        ok!(cuStreamBeginCapture_v2(stream, mode));
        let other = thread::spawn(move || {
            ok!(cuCtxSetCurrent(context as _));
            ok!(cuThreadExchangeStreamCaptureMode(&mut { CU_STREAM_CAPTURE_MODE_RELAXED }));
            cu!(cuCtxSynchronize())
        });
        gpu.refused(other.join().unwrap(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "is capturing");
        assert_eq!(end(stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}

#[test]
fn a_graph_built_by_hand_keeps_its_edges_and_no_other_order() {
    let run = |seed, edges: usize| {
        let gpu = Gpu::new(seed);
        let (graph, word) = (made!(cuGraphCreate(0)), words(1));
        let add = |mut value: u64, after: &[sys::CUgraphNode]| {
            let mut address = word;
            let mut values = [(&raw mut address).cast(), (&raw mut value).cast()];
            let call = sys::CUDA_KERNEL_NODE_PARAMS {
                func: gpu.function("model_set"),
                gridDimX: 1,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: 1,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: 0,
                kernelParams: values.as_mut_ptr(),
                extra: null_mut(),
                kern: null_mut(),
                ctx: null_mut(),
            };
            made!(cuGraphAddKernelNode_v2(graph, after.as_ptr(), after.len(), &call))
        };
        let first = add(1, &[]);
        add(2, &[first][..edges]);
        let executable = made!(cuGraphInstantiateWithFlags(graph, 0));
        ok!(cuGraphLaunch(executable, stream()));
        read(word, 1)[0]
    };
    assert!((0..20).all(|seed| run(seed, 1) == 2));
    assert!((0..20).any(|seed| run(seed, 0) == 1));
}

#[test]
fn a_graph_keeps_no_memory_alive() {
    let gpu = Gpu::new(0);
    let (stream, word) = (stream(), words(1));
    let graph = captured(stream, || ok!(cuMemsetD8Async(word, 0, 4, stream)));
    ok!(cuMemFree_v2(word));
    ok!(cuGraphLaunch(graph, stream));
    gpu.refused(cu!(cuStreamSynchronize(stream)), CUDA_ERROR_ILLEGAL_ADDRESS, "was freed");
}
