//! When replay goes on, and what the user is told when it does not.

use std::sync::{Mutex, Once};

use cudarc::driver::sys::CUresult;
use streamplan::{Backend, Graph, Inputs, Policy, Runtime, Target};

use crate::{
    compile,
    driver::Session,
    mix::{self, X, chain},
    on_cuda,
};

struct Warnings(Mutex<Vec<String>>);

static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

/// Those about replay since the last call. The open session keeps other tests from adding any.
fn take_warnings() -> Vec<String> {
    static SET: Once = Once::new();
    SET.call_once(|| log::set_logger(&WARNINGS).unwrap());
    log::set_max_level(log::LevelFilter::Warn);
    let all = std::mem::take(&mut *WARNINGS.0.lock().unwrap());
    all.into_iter().filter(|warning| warning.contains("CUDA graph")).collect()
}

/// Runs two steps 100 times, with the dimensions `rows`, which they use, and `step`.
fn replays_with(dimensions: impl Fn(usize) -> [usize; 2]) -> u64 {
    let graph = r#"(dims: [(name: "rows", max: 100), (name: "step", max: 100)],
        inputs: [(name: "x", dtype: I32, shape: ["rows"])],
        nodes: [(name: "y", op: "neg", backend: Gpu, inputs: ["x"]),
                (name: "z", op: "add", backend: Gpu, inputs: ["y", "y"])], outputs: ["z"])"#;
    let plan = compile(&Graph::parse(graph).unwrap(), Policy::Auto);
    let mut runtime = Runtime::builder(&plan).target(Target::Cuda(0)).build().unwrap();
    for iteration in 0..100 {
        let [rows, step] = dimensions(iteration);
        let value = iteration as i32;
        let inputs = Inputs::new().host("x", &[rows], &vec![value; rows]).dim("step", step);
        let outputs = runtime.run(inputs).unwrap();
        assert_eq!(outputs.get("z").unwrap().to_vec::<i32>().unwrap(), vec![-2 * value; rows]);
    }
    runtime.stats().graph_launches
}

#[test]
fn a_dimension_that_no_step_uses_may_change_freely() {
    let _session = Session::new(0);
    take_warnings();
    let steady = replays_with(|_| [5, 1]);
    assert!(steady > 90, "{steady}");
    assert_eq!(replays_with(|iteration| [5, iteration + 1]), steady);
    assert_eq!(take_warnings(), [""; 0]);
}

#[test]
fn a_few_recurring_sizes_are_each_replayed() {
    let _session = Session::new(0);
    take_warnings();
    assert!(replays_with(|iteration| [1 + iteration % 4, 1]) > 80);
    assert_eq!(take_warnings(), [""; 0]);
}

#[test]
fn a_dimension_that_prevents_replay_is_named_once() {
    let _session = Session::new(0);
    take_warnings();
    assert_eq!(replays_with(|iteration| [iteration + 1, 1]), 0);
    let expected = "`y` and the steps around it go on streams, not in a CUDA graph: \
                    the dimension `rows` keeps taking new values";
    assert_eq!(take_warnings(), [expected]);
}

#[test]
fn an_iteration_number_first_read_in_a_capture_is_not_frozen() {
    let session = Session::new(0);
    take_warnings();
    let (kernel, calls) = (mix::Kernel::default(), Mutex::new(0));
    let builder = on_cuda(&compile(&chain(&[Backend::Gpu]), Policy::Dfs)).in_flight(1);
    // SAFETY: it launches on the step's stream, within its output.
    let builder = unsafe {
        builder.device_fn("test.mix", move |step| {
            let mut calls = calls.lock().unwrap();
            *calls += 1;
            let number = if *calls == 1 { 0 } else { step.iteration() as i32 };
            kernel.term(step.stream_raw(), (step.output(0)?.address(), X), (0, 0), false, number)
        })
    };
    let mut runtime = builder.build().unwrap();
    for iteration in 0..6 {
        let outputs = runtime.run(mix::inputs(iteration)).unwrap();
        assert_eq!(outputs.get("a").unwrap().to_vec::<i32>().unwrap(), [iteration as i32; X]);
    }
    assert_eq!(session.calls("cuStreamBeginCapture"), 1);
    let warnings = take_warnings();
    assert!(warnings.len() == 1 && warnings[0].ends_with("iteration's number"), "{warnings:?}");
}

#[test]
fn an_operator_whose_first_call_failed_gets_another_outside_a_capture() {
    let session = Session::new(0);
    let plan = compile(&chain(&[Backend::Gpu]), Policy::Dfs);
    let mut runtime = on_cuda(&plan).in_flight(1).build().unwrap();
    session.fail("cuModuleLoadData", 1, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    runtime.run(mix::inputs(0)).unwrap_err();
    for (iteration, captures) in [(1, 0), (2, 1), (3, 1)] {
        runtime.run(mix::inputs(iteration)).unwrap();
        assert_eq!(session.calls("cuStreamBeginCapture"), captures);
    }
}
