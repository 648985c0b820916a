//! Shapes, state, failure and shutdown.

use std::{
    error::Error as _,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use streamplan::{
    Backend::{Cpu, Gpu, Mixed},
    BoxError, ErrorKind, Graph, HostOperator, HostStep, Inputs, Node, Plan, RuntimeBuilder,
    SubmitError, Target,
};

use crate::{
    builder,
    mix::{self, chain, chain_result},
    options,
};

fn plan(text: &str) -> Plan {
    Graph::parse(text).unwrap().compile(&options()).unwrap()
}

const BOUNDED: &str = r#"(
    name: "bounded",
    dims: [(name: "n", max: 4)],
    inputs: [(name: "x", dtype: F32, shape: ["n", 2])],
    constants: [(name: "w", dtype: F32, values: [10, 100])],
    nodes: [
        (name: "scaled", op: "mul", backend: Gpu, inputs: ["x", "w"]),
        (name: "y", op: "add", backend: Gpu, inputs: ["scaled", "x"]),
    ],
    outputs: [(name: "y", device: Cpu)],
)"#;

fn dimensions_are_set_in_each_iteration(target: Target) {
    let mut runtime = builder(&plan(BOUNDED), target).build().unwrap();
    // Each size comes often enough to be captured, and then replayed after another.
    for n in [4, 1, 0, 3].repeat(4) {
        let x: Vec<f32> = (0..2 * n).map(|i| i as f32).collect();
        let outputs = runtime.run(Inputs::new().host("x", &[n, 2], &x)).unwrap();
        let expected: Vec<f32> =
            x.iter().zip([11.0, 101.0].iter().cycle()).map(|(x, w)| x * w).collect();
        let y = outputs.get("y").unwrap();
        assert_eq!((y.shape(), outputs.dim("n")), (&[n, 2][..], Some(n)));
        assert_eq!(y.as_slice::<f32>().unwrap(), expected);
    }
}

fn bad_inputs_are_named_and_cost_nothing(target: Target) {
    let mut runtime = builder(&plan(BOUNDED), target).build().unwrap();
    let good = || Inputs::new().host("x", &[1, 2], &[1.0f32, 1.0]);
    for (inputs, message) in [
        (Inputs::new(), "no value is given for input `x` (F32[n, 2])"),
        (good().host("X", &[], &[1.0f32]), "the plan has no input `X`; did you mean `x`?"),
        (good().host("x", &[1, 2], &[1.0f32; 2]), "input `x` is given twice"),
        (good().dim("n", 2), "input `x`: dimension `n` is 1 here, and 2 elsewhere"),
        (good().dim("rows", 2), "the plan has no dimension `rows`; it has `n`"),
        (
            Inputs::new().host("x", &[5, 2], &[0.0f32; 10]),
            "input `x`: dimension `n` is 5, above its bound of 4",
        ),
        (
            Inputs::new().host("x", &[1, 3], &[0.0f32; 3]),
            "input `x`: the plan takes F32[n, 2], not F32[1, 3]",
        ),
        (
            Inputs::new().host("x", &[1, 2], &[0.0f64; 2]),
            "input `x`: the plan takes F32[n, 2], not F64[1, 2]",
        ),
        (Inputs::new().host("x", &[usize::MAX, 2], &[0.0f32]), "do not fill the shape"),
    ] {
        let error = runtime.run(inputs).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(message), "{error}");
    }
    let outputs = runtime.run(good()).unwrap();
    assert_eq!(outputs.iteration(), 0);
    assert!(
        outputs.get("y").unwrap().to_vec::<i32>().unwrap_err().to_string().contains("holds F32")
    );
}

struct RunningSum(i32);

impl HostOperator for RunningSum {
    fn run(&mut self, step: &HostStep) -> Result<(), BoxError> {
        // Early iterations are slow, so later ones would overtake them if they could.
        std::thread::sleep(std::time::Duration::from_micros(300 * (3 - step.iteration() % 3)));
        self.0 = self.0 * 2 + step.input::<i32>(0)?[0];
        step.output(0)?[0] = self.0;
        Ok(())
    }
}

fn each_node_keeps_its_own_state_in_order(target: Target) {
    let plan = plan(
        r#"(
        name: "state",
        inputs: [(name: "x", dtype: I32, shape: [1], device: Gpu)],
        nodes: [
            (name: "y", op: "neg", backend: Gpu, inputs: ["x"]),
            (name: "a", op: "test.sum", backend: Cpu, inputs: ["y"], params: (start: 0), outputs: [(name: "a", dtype: I32, shape: [1])]),
            (name: "b", op: "test.sum", backend: Cpu, inputs: ["y"], params: (start: 5), outputs: [(name: "b", dtype: I32, shape: [1])]),
        ],
        outputs: ["a", "b"],
    )"#,
    );
    let start = |node: &Node| {
        Ok(RunningSum(node.param("start").and_then(|it| it.as_i64()).ok_or("no start")? as i32))
    };
    let mut runtime =
        builder(&plan, target).in_flight(3).host_operator("test.sum", start).build().unwrap();
    let mut expected = [0, 5];
    for (x, outputs) in
        (0..).zip(runtime.pipeline((0..12).map(|x| Inputs::new().host("x", &[1], &[x]))))
    {
        expected = expected.map(|sum| sum * 2 - x);
        let outputs = outputs.unwrap();
        assert_eq!(
            ["a", "b"].map(|name| outputs.get(name).unwrap().to_vec::<i32>().unwrap()[0]),
            expected
        );
    }
}

fn all_unbound_operators_are_listed(target: Target) {
    let plan = plan(
        r#"(name: "unbound", nodes: [
        (name: "a", op: "my.load", backend: Cpu), (name: "b", op: "my.conv", backend: Gpu),
        (name: "c", op: "my.conv", backend: Gpu), (name: "d", op: "my.log", backend: Cpu),
    ])"#,
    );
    let error = builder(&plan, target)
        .host_fn("my.log", |_| Ok(()))
        .host_fn("my.laod", |_| Ok(()))
        .build()
        .unwrap_err();
    let lines: Vec<String> = error.to_string().lines().map(str::to_owned).collect();
    assert_eq!((error.kind(), lines.len()), (ErrorKind::Unbound, 3), "{error}");
    assert!(
        lines[1].contains("`my.conv`") && lines[1].contains("`b`") && lines[1].contains("`c`"),
        "{error}"
    );
    assert_eq!(lines[2], "  `my.load` needs a host operator, for `a`; did you mean `my.laod`?");
}

const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// A chain through every backend, which calls `hook` with each node and iteration first.
fn hooked(
    target: Target,
    hook: impl Fn(&str, u64) -> Result<(), BoxError> + Send + Sync + 'static,
) -> RuntimeBuilder {
    let plan = chain(&[Cpu, Mixed, Gpu, Cpu, Gpu]).compile(&options()).unwrap();
    let (on_host, kernel) = (Arc::new(hook), mix::Kernel::default());
    let on_device = on_host.clone();
    let builder = builder(&plan, target).in_flight(3);
    let builder = builder.host_fn("test.mix", move |step| {
        on_host(step.node().name(), step.iteration()).and_then(|()| mix::on_host(step))
    });
    // SAFETY: as in `mix::bind`.
    unsafe {
        builder.device_fn("test.mix", move |step| {
            kernel.launch(step).and_then(|()| on_device(step.node().name(), step.iteration()))
        })
    }
}

fn an_error_fails_its_iteration_alone(target: Target) {
    for culprit in NODES {
        let hook = move |node: &str, iteration| match node == culprit && iteration == 4 {
            true => Err(std::io::Error::other("no luck").into()),
            false => Ok(()),
        };
        let mut runtime = hooked(target, hook).build().unwrap();
        let results: Vec<_> = runtime.pipeline((0..9).map(mix::inputs)).collect();
        assert_eq!(results.len(), 9);
        for (iteration, result) in (0..).zip(results) {
            match result {
                Ok(outputs) if iteration != 4 => {
                    assert_eq!(
                        outputs.get("e").unwrap().to_vec::<i32>().unwrap(),
                        chain_result(5, iteration)
                    );
                }
                result => {
                    let error = result.unwrap_err();
                    let place = format!("node `{culprit}` failed in iteration {iteration}");
                    assert_eq!(error.to_string(), place);
                    assert_eq!(format!("{error:#}"), format!("{place}: no luck"));
                    assert_eq!(format!("{error:?}"), format!("{place}: no luck"));
                    assert_eq!(
                        (error.kind(), error.node(), error.iteration()),
                        (ErrorKind::Operator, Some(culprit), Some(4))
                    );
                    assert!(error.source().unwrap().is::<std::io::Error>());
                }
            }
        }
    }
}

fn a_panic_stops_the_runtime_without_a_hang(target: Target) {
    for culprit in NODES {
        let hook = move |node: &str, iteration| {
            assert!(node != culprit || iteration != 4, "a bug");
            Ok(())
        };
        let mut runtime = hooked(target, hook).build().unwrap();
        let errors: Vec<_> =
            runtime.pipeline((0..9).map(mix::inputs)).filter_map(Result::err).collect();
        assert!(errors.len() >= 5);
        for error in errors {
            assert_eq!((error.kind(), error.node()), (ErrorKind::Poisoned, Some(culprit)));
            assert!(error.to_string().ends_with("it panicked: a bug"), "{error}");
        }
    }
}

fn a_full_ring_hands_the_inputs_back(target: Target) {
    let mut runtime = hooked(target, |_, _| Ok(())).build().unwrap();
    (0..3).for_each(|iteration| {
        assert_eq!(runtime.submit(mix::inputs(iteration)).unwrap(), iteration)
    });
    let Err(SubmitError::Full(inputs)) = runtime.submit(mix::inputs(3)) else {
        panic!("there was room")
    };
    assert_eq!(runtime.receive().unwrap().unwrap().iteration(), 0);
    assert_eq!(
        runtime.run(inputs).unwrap().get("e").unwrap().to_vec::<i32>().unwrap(),
        chain_result(5, 3)
    );
    assert_eq!(
        std::iter::from_fn(|| runtime.receive())
            .map(|it| it.unwrap().iteration())
            .collect::<Vec<_>>(),
        [1, 2]
    );
}

fn dropping_with_work_in_flight_starts_no_more_steps(target: Target) {
    let (calls, (entered, inside)) = (Arc::new(AtomicUsize::new(0)), std::sync::mpsc::channel());
    let counter = calls.clone();
    let hook = move |_: &str, _| {
        counter.fetch_add(1, SeqCst);
        let _ = entered.send(());
        std::thread::sleep(std::time::Duration::from_millis(100));
        Ok(())
    };
    let mut runtime = hooked(target, hook).build().unwrap();
    (0..3).for_each(|iteration| assert!(runtime.submit(mix::inputs(iteration)).is_ok()));
    inside.recv().unwrap();
    drop(runtime);
    assert!(calls.load(SeqCst) < 3 * NODES.len());
    assert_eq!(
        Arc::strong_count(&calls),
        1,
        "the operators are freed by the time that drop returns"
    );
}

fn a_trace_has_each_step_of_each_iteration(target: Target) {
    let mut runtime = hooked(target, |_, _| Ok(())).trace(true).build().unwrap();
    runtime.pipeline((0..4).map(mix::inputs)).for_each(|outputs| drop(outputs.unwrap()));
    let (trace, file) = (runtime.trace().unwrap(), tempfile::NamedTempFile::new().unwrap());
    trace.save(file.path()).unwrap();
    let json: serde_json::Value =
        serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    let events = json["traceEvents"].as_array().unwrap();
    for node in NODES {
        let spans: Vec<_> =
            events.iter().filter(|event| event["ph"] == "X" && event["name"] == node).collect();
        assert_eq!(spans.len(), 4);
        let track = events
            .iter()
            .find(|it| it["name"] == "thread_name" && it["tid"] == spans[0]["tid"])
            .unwrap();
        let on_stream = target != Target::Cpu && !["a", "d"].contains(&node);
        assert_eq!(track["args"]["name"].as_str().unwrap().starts_with("stream "), on_stream);
        assert!(trace.profile().cost_us(node).unwrap() > 0.0);
    }
}

conformance![
    dimensions_are_set_in_each_iteration,
    bad_inputs_are_named_and_cost_nothing,
    each_node_keeps_its_own_state_in_order,
    all_unbound_operators_are_listed,
    an_error_fails_its_iteration_alone,
    a_panic_stops_the_runtime_without_a_hang,
    a_full_ring_hands_the_inputs_back,
    dropping_with_work_in_flight_starts_no_more_steps,
    a_trace_has_each_step_of_each_iteration,
];
