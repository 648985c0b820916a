//! The driver's calls for conditions, loops and priorities, and all of them under hostile orders.

use std::time::Duration;

use streamplan::{CompileOptions, Graph, Inputs, LoadOptions, Policy, Until};

use crate::{
    compile,
    driver::{Kind, Session},
    mix::{live, stateful},
    on_cuda,
};

#[test]
fn random_graphs_with_conditions_are_right_under_hostile_orders() {
    let mut tally = live::Tally::default();
    for seed in 1000..1060 {
        let Some((case, plan)) = live::case(seed) else { continue };
        for (depth, order) in (1..).zip(["starve 1", "starve 2", "starve 3", "eager"]) {
            let session = Session::new(seed);
            session.command(order);
            let builder = on_cuda(&plan).weights(&stateful::weights());
            let runtime = builder.in_flight(1 + (depth + seed as usize) % 4).build().unwrap();
            live::drive(&case, &plan, runtime, seed + depth as u64, &mut tally);
            session.assert_clean();
        }
    }
    let live::Tally { cancelled, dropped, timeouts, early_outputs } = tally;
    assert!([cancelled, dropped, timeouts, early_outputs].iter().all(|&it| it > 10), "{tally:?}");
}

#[test]
fn a_skipped_stretch_launches_nothing_and_one_that_runs_is_replayed() {
    let session = Session::new(1);
    let text = r#"(backend: Gpu,
        inputs: [(name: "x", dtype: F32, shape: [4], device: Gpu), (name: "go", dtype: Bool, shape: [])],
        state: [(name: "kept", dtype: F32, shape: [4], device: Gpu, next: "c")],
        nodes: [
            (name: "a", op: "softmax", inputs: ["x"], when: "go"),
            (name: "b", op: "softmax", inputs: ["a"], when: "go"),
            (name: "c", op: "add", inputs: ["kept", "b"], when: "go", otherwise: ["kept"]),
        ])"#;
    let plan = compile(&Graph::parse(text).unwrap(), Policy::Auto);
    let mut runtime = on_cuda(&plan).build().unwrap();
    let mut run = |go: u8| {
        let before = session.report();
        runtime.run(Inputs::new().host("x", &[4], &[0.0f32; 4]).host("go", &[], &[go])).unwrap();
        let after = session.report();
        let work =
            after.log[before.log.len()..].iter().filter(|it| it.kind != Kind::Upload).count();
        (work, after.replay_counts_since(&before).graph_launches)
    };
    assert_eq!([1, 0, 1, 0, 1].map(&mut run), [(3, 0), (0, 0), (3, 1), (0, 0), (3, 1)]);
    assert_eq!(runtime.state().get("kept").unwrap().to_vec::<f32>().unwrap(), [0.75; 4]);
}

#[test]
fn the_solver_is_one_graph_launch_an_iteration_and_keeps_ahead_of_the_device() {
    let session = Session::new(1);
    let graph = Graph::load_with("plans/conjugate_gradient.ron", &LoadOptions::new().set("n", 8));
    let mut runtime =
        on_cuda(&graph.unwrap().compile(&CompileOptions::new()).unwrap()).build().unwrap();
    let a: Vec<f64> =
        (0..64).map(|at| if at % 9 == 0 { 1.0 + f64::from(at) } else { 0.0 }).collect();
    let inputs = Inputs::new().host("a", &[8, 8], &a).host("b", &[8], &[1.0; 8]);
    let mut results = runtime.pipeline_until(inputs, &Until::new("done").every(40)).unwrap();
    // Each slot first has to build its graphs.
    results.by_ref().take(15).for_each(|outputs| drop(outputs.unwrap()));

    let before = session.report();
    for outputs in results.by_ref().take(20) {
        outputs.unwrap();
        let has_work = session.report().log.iter().any(|entry| entry.ran.is_none());
        assert!(has_work, "the device has run dry");
    }
    let after = session.report();
    let counts = after.replay_counts_since(&before);
    assert_eq!((counts.graph_launches, counts.kernel_launches, counts.instantiations), (20, 0, 0));
    assert!(after.log[before.log.len()..].iter().all(|entry| entry.kind == Kind::Kernel));
    assert_eq!(results.count(), 5);
}

#[test]
fn an_urgent_output_is_ready_while_the_slow_stream_stands_still() {
    let session = Session::new(1);
    let text = r#"(backend: Gpu, inputs: [(name: "x", dtype: F32, shape: [4], device: Gpu)],
        nodes: [
            (name: "shared", op: "softmax", inputs: ["x"]),
            (name: "slow", op: "softmax", inputs: ["shared"], cost_us: 20000, priority: -1),
            (name: "plain", op: "neg", inputs: ["shared"]),
            (name: "urgent", op: "neg", inputs: ["shared"], priority: 5),
        ], outputs: ["slow", "plain", "urgent"])"#;
    let plan = compile(&Graph::parse(text).unwrap(), Policy::Auto);
    let mut runtime = on_cuda(&plan).build().unwrap();
    // The first stream is the runtime's own, for transfers.
    let number = |step| 1 + plan.step(step).unwrap().stream().unwrap();
    let priorities = session.report().stream_priorities;
    let found = ["slow", "plain", "urgent", "shared"].map(|step| priorities[number(step)]);
    assert_eq!(found, [0, -1, -2, -2]);

    session.starve(number("slow")).pause();
    runtime.submit(Inputs::new().host("x", &[4], &[0.0f32; 4])).unwrap();
    assert!(runtime.output(0, "urgent", Duration::from_millis(2)).unwrap().is_none());
    assert!(runtime.receive_timeout(Duration::from_millis(2)).is_none());
    session.resume();
    runtime.output(0, "urgent", Duration::MAX).unwrap().unwrap();
    let log = session.report().log;
    let slow = log.iter().find(|entry| entry.stream == Some(number("slow"))).unwrap();
    assert_eq!(slow.ran, None);
    runtime.receive_timeout(Duration::MAX).unwrap().unwrap();
}

#[test]
fn a_filled_buffer_is_uploaded_from_where_it_is() {
    let session = Session::new(1);
    let text = r#"(inputs: [(name: "x", dtype: U8, shape: [4096], device: Gpu)],
        nodes: [(name: "y", op: "max", backend: Gpu, inputs: ["x"])], outputs: ["y"])"#;
    let mut runtime =
        on_cuda(&compile(&Graph::parse(text).unwrap(), Policy::Auto)).build().unwrap();
    let before = session.report().live.pinned_bytes;
    let mut buffer = runtime.input_buffer("x", &[4096]).unwrap();
    buffer.as_mut_slice::<u8>().unwrap().fill(9);
    let outputs = runtime.run(Inputs::new().buffer("x", buffer)).unwrap();
    assert_eq!(outputs.get("y").unwrap().to_vec::<u8>().unwrap(), [9]);
    // A copy would need staging of its own.
    assert_eq!(session.report().live.pinned_bytes - before, 4096);
}

#[test]
fn a_rehearsal_at_a_rate_reports_each_output_and_its_drops() {
    let rehearse = |rate: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_streamplan"));
        command.args([
            "rehearse",
            "examples/motion/graph.ron",
            "--device",
            "cpu",
            "--threads",
            "2",
        ]);
        let output =
            command.args(["--iterations", "20", "--format", "json", "--rate", rate]).output();
        serde_json::from_slice::<serde_json::Value>(&output.unwrap().stdout).ok()
    };
    // The detector takes 5 ms, so this rate is beyond any machine.
    let report = rehearse("1e9").unwrap();
    assert!((1..20).contains(&report["dropped"].as_u64().unwrap()), "{report}");
    let figure = |output: &str, figure: &str| report["outputs"][output][figure].as_f64().unwrap();
    assert!(figure("detection", "median_us") >= 5000.0, "{report}");
    assert!(figure("track", "p99_us") >= figure("track", "median_us"), "{report}");
    assert_eq!(["0", "-1", "nan", "1e-300"].map(rehearse), [None, None, None, None]);
}
