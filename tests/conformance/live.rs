//! Running until an output is true; waits that end; cancelling, dropping and early outputs.

use std::{
    sync::{Mutex, mpsc},
    time::Duration,
};

use streamplan::{ErrorKind, Graph, Inputs, Outputs, Plan, Pool, Runtime, Target, Until};

use crate::{builder, options};

/// Long enough for any machine. A test that passes never waits for it.
const PATIENCE: Duration = Duration::from_secs(60);

fn compile(text: &str) -> Plan {
    Graph::parse(text).unwrap().compile(&options()).unwrap()
}

fn value(outputs: &Outputs, name: &str) -> i32 {
    outputs.get(name).unwrap().to_vec().unwrap()[0]
}

fn total(runtime: &Runtime) -> i32 {
    runtime.state().get("total").unwrap().to_vec().unwrap()[0]
}

fn x(value: i32) -> Inputs {
    Inputs::new().host("x", &[], &[value])
}

const SUMS: &str = r#"inputs: [(name: "x", dtype: I32, shape: [], device: Gpu)],
    state: [(name: "total", dtype: I32, shape: [], device: Gpu, next: "sum")]"#;

fn a_run_ends_exactly_at_the_first_test_that_passes(target: Target) {
    let plan = compile(&format!(
        r#"({SUMS}, nodes: [
            (name: "sum", op: "add", backend: Gpu, inputs: ["total", "x"]),
            (name: "done", op: "greater", backend: Gpu, inputs: ["sum"], params: (scalar: 20)),
        ], outputs: ["sum", "done"])"#
    ));
    for depth in 1..5 {
        for (every, at_most, expected) in
            [(1, 99, 21), (4, 99, 24), (5, 99, 30), (5, 8, 24), (1, 2, 6)]
        {
            let mut runtime = builder(&plan, target).in_flight(depth).build().unwrap();
            let until = Until::new("done").every(every).at_most(at_most);
            let last = runtime.run_until(x(3), &until).unwrap();
            assert_eq!((value(&last, "sum"), total(&runtime)), (expected, expected));
            assert_eq!((last.iteration() + 1, runtime.pending()), (expected as u64 / 3, 0));
        }
    }
    let mut runtime = builder(&plan, target).build().unwrap();
    let mut refusal = |inputs, until| runtime.run_until(inputs, &until).unwrap_err().to_string();
    assert!(refusal(x(1), Until::new("sum")).contains("only a Bool scalar"));
    assert!(refusal(x(1), Until::new("donee")).contains("did you mean `done`"));
    assert!(refusal(x(1), Until::new("done").every(0)).contains("at least 1"));
    assert!(refusal(Inputs::new(), Until::new("done").every(3)).contains("no value is given"));
    assert_eq!(total(&runtime), 0);
}

fn any_byte_but_zero_is_true_in_a_loop_too(target: Target) {
    let plan = compile(
        r#"(backend: Gpu, inputs: [(name: "x", dtype: Bool, shape: [], device: Gpu)],
        nodes: [(name: "done", op: "copy", inputs: ["x"]), (name: "y", op: "cast", inputs: ["x"], params: (dtype: "I32"))],
        outputs: ["done", "y"])"#,
    );
    let (mut runtime, inputs) = (builder(&plan, target).build().unwrap(), Inputs::new());
    let last = runtime.run_until(inputs.host("x", &[], &[255u8]), &Until::new("done")).unwrap();
    assert_eq!(value(&last, "y"), 1);
}

fn no_early_output_comes_from_a_lost_state(target: Target) {
    let plan = compile(
        r#"(backend: Gpu, inputs: [(name: "x", dtype: I32, shape: [], device: Gpu)],
        state: [(name: "seen", dtype: I32, shape: [4], device: Gpu, next: "put")],
        nodes: [(name: "put", op: "update", inputs: ["seen", "x", "x"]), (name: "y", op: "max", inputs: ["put"])],
        outputs: ["y"])"#,
    );
    let mut runtime = builder(&plan, target).in_flight(2).build().unwrap();
    runtime.submit(x(9)).unwrap();
    let second = runtime.submit(x(1)).map_err(streamplan::Error::from);
    let error = second.and_then(|it| runtime.output(it, "y", PATIENCE)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StateLost);
}

/// `slow` takes as long as the test likes: each call waits to be sent whether it succeeds.
fn with_a_slow_branch(target: Target, depth: usize) -> (Runtime, mpsc::Sender<bool>) {
    let plan = compile(&format!(
        r#"({SUMS}, nodes: [
            (name: "slow", op: "my.slow", backend: Cpu, inputs: ["x"], priority: -1,
             outputs: [(name: "slow", dtype: I32, shape: [])]),
            (name: "sum", op: "add", backend: Gpu, inputs: ["total", "x"]),
            (name: "quick", op: "neg", backend: Cpu, inputs: ["sum"]),
        ], outputs: ["sum", "quick", "slow"])"#
    ));
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let builder = builder(&plan, target).host_fn("my.slow", move |step| {
        step.output::<i32>(0)?.copy_from_slice(step.input(0)?);
        // A loop of background work must not take the other thread.
        let own = std::thread::current().id();
        step.pool().parallel_for(20, |_| {
            std::thread::sleep(Duration::from_micros(200));
            assert_eq!(std::thread::current().id(), own);
        });
        let succeeds = released.lock().unwrap().recv()?;
        if succeeds { Ok(()) } else { Err("it was told to fail".into()) }
    });
    let pool = Pool::builder().threads(2).build().unwrap();
    (builder.pool(pool).in_flight(depth).build().unwrap(), release)
}

fn early(runtime: &mut Runtime, iteration: u64, name: &str) -> i32 {
    runtime.output(iteration, name, PATIENCE).unwrap().unwrap().to_vec().unwrap()[0]
}

fn urgent_outputs_pass_slow_work_of_any_iteration(target: Target) {
    let (mut runtime, release) = with_a_slow_branch(target, 4);
    for (iteration, sum) in [(0, 1), (1, 3), (2, 6), (3, 10)] {
        runtime.submit(x(iteration as i32 + 1)).unwrap();
        assert_eq!(early(&mut runtime, iteration, "sum"), sum);
        assert_eq!(early(&mut runtime, iteration, "quick"), -sum);
    }
    assert!(runtime.try_receive().is_none());
    assert!(runtime.receive_timeout(Duration::from_millis(2)).is_none());
    assert!(runtime.output(0, "slow", Duration::from_millis(2)).unwrap().is_none());
    assert!(!runtime.cancel(3));

    release.send(true).unwrap();
    let first = runtime.receive_timeout(PATIENCE).unwrap().unwrap();
    assert_eq!(["sum", "slow"].map(|name| value(&first, name)), [1, 1]);
    let error = runtime.output(0, "sum", PATIENCE).unwrap_err();
    assert_eq!(error.to_string(), "iteration 0 was received, dropped or cancelled");

    release.send(false).unwrap();
    assert_eq!(runtime.output(1, "slow", PATIENCE).unwrap_err().kind(), ErrorKind::Operator);
    assert_eq!(runtime.receive().unwrap().unwrap_err().kind(), ErrorKind::Operator);
    drop(release);
}

fn dropped_and_cancelled_iterations_leave_the_state_alone(target: Target) {
    let (mut runtime, release) = with_a_slow_branch(target, 1);
    let mut submit = |value| runtime.submit_latest(x(value)).unwrap().dropped;
    assert_eq!([1, 10, 100].map(&mut submit), [None, None, Some(1)]);
    assert!(runtime.submit_latest(Inputs::new()).is_err());
    assert!(runtime.cancel(2) && !runtime.cancel(2) && !runtime.cancel(1) && !runtime.cancel(9));
    assert_eq!(runtime.submit_latest(x(1000)).unwrap().iteration, 3);

    // The last gets its slot though nothing is received.
    release.send(true).unwrap();
    assert_eq!(early(&mut runtime, 3, "sum"), 1001);
    release.send(true).unwrap();
    let results = std::iter::from_fn(|| runtime.receive()).map(Result::unwrap);
    let slow: Vec<_> = results.map(|it| (it.iteration(), value(&it, "slow"))).collect();
    assert_eq!((slow, total(&runtime)), (vec![(0, 1), (3, 1000)], 1001));
}

fn an_iteration_in_a_slot_is_cancelled_while_it_waits_for_a_state(target: Target) {
    let plan = compile(
        r#"(inputs: [(name: "x", dtype: I32, shape: [])],
        state: [(name: "total", dtype: I32, shape: [], next: "sum")],
        nodes: [(name: "sum", op: "my.add", backend: Cpu, inputs: ["total", "x"], outputs: [(name: "sum", dtype: I32, shape: [], overwrites: "total")]),
                (name: "back", op: "neg", backend: Gpu, inputs: ["sum"])],
        outputs: ["back"])"#,
    );
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let builder = builder(&plan, target).host_fn("my.add", move |step| {
        let _ = released.lock().unwrap().recv();
        let x = step.input::<i32>(1)?[0];
        step.output::<i32>(0)?[0] += x;
        Ok(())
    });
    let mut runtime = builder.in_flight(3).build().unwrap();
    for value in [1, 10, 100] {
        runtime.submit(x(value)).unwrap();
    }
    assert!(runtime.cancel(1));
    drop(release);
    let results = std::iter::from_fn(|| runtime.receive()).map(|it| value(&it.unwrap(), "back"));
    assert_eq!(results.collect::<Vec<_>>(), [-1, -101]);
}

fn buffers_are_filled_in_place_and_recycled(target: Target) {
    for device in ["Cpu", "Gpu"] {
        let plan = compile(&format!(
            r#"(dims: [(name: "n", max: 500)], inputs: [(name: "x", dtype: I32, shape: ["n"], device: {device})],
            nodes: [(name: "y", op: "neg", backend: Gpu, inputs: ["x"])], outputs: ["y"])"#
        ));
        let mut runtime = builder(&plan, target).in_flight(1).build().unwrap();
        let mut allocations = Vec::new();
        for length in [500, 3, 400, 0] {
            let mut buffer = runtime.input_buffer("x", &[length]).unwrap();
            assert!(buffer.as_mut_slice::<f32>().is_err());
            buffer.as_mut_slice().unwrap().fill(length as i32);
            let outputs = runtime.run(Inputs::new().buffer("x", buffer)).unwrap();
            let y: Vec<i32> = outputs.get("y").unwrap().to_vec().unwrap();
            assert_eq!(y, vec![-(length as i32); length]);
            allocations.push(runtime.stats().allocations);
        }
        assert_eq!(allocations[1], allocations[3]);
        let error = runtime.input_buffer("x", &[501]).unwrap_err().to_string();
        assert_eq!(error, "input `x` is I32[n], at most [500], not [501]");
    }
}

fn the_solver_finds_what_was_multiplied(target: Target) {
    const N: usize = 24;
    let load = streamplan::LoadOptions::new().set("n", N as i64);
    let graph = Graph::parse_with(include_str!("../../plans/conjugate_gradient.ron"), &load);
    let plan = graph.unwrap().compile(&options()).unwrap();
    let entry = |at: usize| [2.5, -1.0].get((at / N).abs_diff(at % N)).copied().unwrap_or(0.0);
    let a: Vec<f64> = (0..N * N).map(entry).collect();
    let solution: Vec<f64> = (0..N).map(|at| (at as f64).sin()).collect();
    let product = |row: &[f64]| row.iter().zip(&solution).map(|(a, x)| a * x).sum();
    let b: Vec<f64> = a.chunks(N).map(product).collect();

    let mut runtime = builder(&plan, target).build().unwrap();
    let inputs = Inputs::new().host("a", &[N, N], &a).host("b", &[N], &b);
    // Far past convergence, where a careless solver divides 0 by 0.
    let last = runtime.run_until(inputs, &Until::new("done").every(60).at_most(600)).unwrap();
    assert_eq!(last.iteration(), 59);
    let found: Vec<f64> = last.get("solution").unwrap().to_vec().unwrap();
    assert!(found.iter().zip(&solution).all(|(a, b)| (a - b).abs() < 1e-8), "{found:?}");
}

conformance![
    a_run_ends_exactly_at_the_first_test_that_passes,
    any_byte_but_zero_is_true_in_a_loop_too,
    no_early_output_comes_from_a_lost_state,
    urgent_outputs_pass_slow_work_of_any_iteration,
    dropped_and_cancelled_iterations_leave_the_state_alone,
    an_iteration_in_a_slot_is_cancelled_while_it_waits_for_a_state,
    buffers_are_filled_in_place_and_recycled,
    the_solver_finds_what_was_multiplied,
];
