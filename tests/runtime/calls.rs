//! The driver calls that an iteration makes once the runtime is warm.

use std::collections::BTreeMap;

use streamplan::{
    Backend, CompileOptions, Inputs, Memory, PlanStep, PlanTensor, Policy, Runtime, Scope, Target,
};

use crate::{
    compile, diamond, diamond_result,
    driver::Session,
    mix::{self, Case, X},
    on_cuda,
};

/// Calls in each of ten iterations, other than those that only bind the context.
fn steady_calls(session: &Session, runtime: &mut Runtime) -> BTreeMap<String, u64> {
    let scope = Scope::new();
    let x = runtime.upload(&scope, &scope.tensor(&[X], &mix::x(0)).unwrap()).unwrap();
    let mut run =
        |count| (0..count).for_each(|_| drop(runtime.run(Inputs::new().tensor("x", &x)).unwrap()));
    run(3);
    let before = session.report();
    run(10);
    let added =
        session.report().calls.into_iter().map(|(call, count)| (count - before.calls(&call), call));
    let binding = ["cuCtxGetCurrent", "cuCtxSetCurrent", "cuThreadExchangeStreamCaptureMode"];
    let counted = added.filter(|(count, call)| *count > 0 && !binding.contains(&call.as_str()));
    counted
        .map(|(count, call)| (call, if count % 10 == 0 { count / 10 } else { u64::MAX }))
        .collect()
}

fn counts<const N: usize>(calls: [(&str, usize); N]) -> BTreeMap<String, u64> {
    calls
        .into_iter()
        .filter(|call| call.1 > 0)
        .map(|(call, count)| (call.to_owned(), count as u64))
        .collect()
}

#[test]
fn on_streams_calls_equal_the_plans_counts() {
    for seed in 0..20 {
        let session = Session::new(seed);
        let options = CompileOptions::new().policy(Policy::Dfs).fusion(false);
        let plan = Case::new(seed, &[Backend::Gpu]).graph.compile(&options).unwrap();
        let launches =
            plan.steps().map(|it| if it.op() == "add" { 1 } else { 2 + it.inputs().len() }).sum();
        let mut awaited: Vec<usize> =
            plan.steps().flat_map(|step| step.waits()).map(|it| it.index()).collect();
        let waits = awaited.len();
        awaited.sort_unstable();
        awaited.dedup();
        let last_on =
            |stream| plan.steps().filter(|step| step.stream() == Some(stream)).last().unwrap();
        let ends =
            (0..plan.streams()).filter(|&it| !awaited.contains(&last_on(it).index())).count();
        // A caller may wait for any output alone.
        let needs_event = |step: &PlanStep| {
            let is_output = |it: PlanTensor| plan.outputs().any(|(name, _)| name == it.name());
            let is_last = last_on(step.stream().unwrap()).index() == step.index();
            is_last || awaited.contains(&step.index()) || step.outputs().any(is_output)
        };
        let expected = counts([
            ("cuLaunchKernel", launches),
            ("cuStreamWaitEvent", waits),
            ("cuEventRecord", plan.steps().filter(needs_event).count()),
            ("cuEventSynchronize", ends),
        ]);
        assert_eq!(
            steady_calls(&session, &mut on_cuda(&plan).replay(false).build().unwrap()),
            expected
        );
    }
}

#[test]
fn a_device_only_plan_is_one_graph_launch() {
    for seed in 0..20 {
        let session = Session::new(seed);
        let plan = compile(&Case::new(seed, &[Backend::Gpu]).graph, Policy::Dfs);
        let expected =
            counts([("cuGraphLaunch", 1), ("cuEventRecord", 1), ("cuEventSynchronize", 1)]);
        assert_eq!(steady_calls(&session, &mut on_cuda(&plan).build().unwrap()), expected);
    }
}

#[test]
fn a_device_only_plan_is_issued_on_the_callers_thread() {
    let (_session, caller) = (Session::new(0), std::thread::current().id());
    // SAFETY: it queues nothing.
    let builder = unsafe {
        on_cuda(&diamond()).device_fn("test.mix", move |_| {
            assert_eq!(std::thread::current().id(), caller);
            Ok(())
        })
    };
    let mut runtime = builder.replay(false).build().unwrap();
    assert_eq!(runtime.pipeline((0..9).map(mix::inputs)).filter(Result::is_ok).count(), 9);
}

#[test]
fn nothing_is_allocated_once_running_and_reported_bytes_are_real() {
    for seed in 0..20 {
        let session = Session::new(seed);
        let plan = compile(&Case::new(seed, mix::ALL_BACKENDS).graph, Policy::Auto);
        let mut runtime = on_cuda(&plan).in_flight(3).build().unwrap();
        let (live, arena) =
            (session.report().live, |memory| 3 * plan.arena_bytes(memory).next_multiple_of(256));
        assert_eq!(
            [live.device_bytes as u64, live.pinned_bytes as u64],
            [Memory::Device, Memory::Pinned].map(arena)
        );
        assert_eq!(
            runtime.stats().allocated_bytes,
            [Memory::Device, Memory::Pinned, Memory::Host].map(arena).iter().sum::<u64>()
        );
        let mut allocations = |count| {
            runtime
                .pipeline((0..count).map(mix::inputs))
                .for_each(|outputs| drop(outputs.unwrap()));
            ["cuMemAlloc", "cuMemHostAlloc", "cuEventCreate", "cuStreamCreate"]
                .map(|call| session.calls(call))
        };
        assert_eq!(allocations(6), allocations(30));
    }
}

#[test]
fn an_operator_that_cannot_be_captured_falls_back_to_streams() {
    let session = Session::new(3);
    let kernel = mix::Kernel::default();
    // SAFETY: as in `mix::bind`, and the stream is alive.
    let builder = unsafe {
        on_cuda(&diamond()).device_fn("test.mix", move |step| {
            kernel.launch(step)?;
            Ok(cudarc::driver::sys::cuStreamSynchronize(step.stream_raw().cast())
                .result()
                .map_err(|_| "in a capture")?)
        })
    };
    let mut runtime = builder.build().unwrap();
    for iteration in 0..8 {
        let outputs = runtime.run(mix::inputs(iteration)).unwrap();
        assert_eq!(outputs.get("d").unwrap().to_vec::<i32>().unwrap(), diamond_result(iteration));
    }
    assert_eq!((runtime.stats().graph_launches, session.calls("cuStreamBeginCapture")), (0, 3));
    drop(runtime);
    session.take_violations();
    session.assert_clean();
}

#[test]
fn capture_survives_another_thread_that_allocates() {
    let session = Session::new(4);
    let (plan, kernel) = (diamond(), mix::Kernel::default());
    let other_plan = plan.clone();
    // SAFETY: as in `mix::bind`.
    let builder = unsafe {
        on_cuda(&plan).device_fn("test.mix", move |step| {
            let build = || drop(on_cuda(&other_plan).build().unwrap());
            std::thread::scope(|threads| threads.spawn(build).join()).unwrap();
            kernel.launch(step)
        })
    };
    let mut runtime = builder.build().unwrap();
    for iteration in 0..4 {
        let outputs = runtime.run(mix::inputs(iteration)).unwrap();
        assert_eq!(outputs.get("d").unwrap().to_vec::<i32>().unwrap(), diamond_result(iteration));
    }
    assert_eq!(runtime.stats().graph_launches, 3);
    drop(runtime);
    session.assert_clean();
}

#[test]
fn the_launchers_local_rank_picks_the_gpu() {
    let session = Session::new(0);
    session.devices(2);
    let target =
        |rank| on_cuda(&diamond()).target(Target::Auto).local_rank(rank).build().unwrap().target();
    assert_eq!([0, 1, 2].map(target), [0, 1, 0].map(Target::Cuda));
    let error = on_cuda(&diamond()).target(Target::Cuda(2)).build().unwrap_err();
    assert_eq!(error.to_string(), "no GPU cuda:2: the last one is cuda:1");
}
