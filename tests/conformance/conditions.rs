//! `when` and `otherwise`, on nodes and on uses of blocks.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use streamplan::{Graph, Inputs, Outputs, Plan, Pool, Target};

use crate::{
    builder,
    mix::{self, conditions, live, stateful},
    options,
};

fn compile(text: &str) -> Plan {
    // What blocks expand to is a graph too.
    let graph = Graph::parse_with(text, &streamplan::LoadOptions::new().set("size", 2)).unwrap();
    let plan = Graph::parse(&graph.to_ron()).unwrap().compile(&options()).unwrap();
    Plan::parse(&plan.to_ron()).unwrap()
}

fn values(outputs: &Outputs, name: &str) -> Vec<i32> {
    outputs.get(name).unwrap().to_vec().unwrap()
}

fn given(x: i32, outer: bool, inner: bool) -> Inputs {
    let flags = Inputs::new().host("outer", &[], &[u8::from(outer)]);
    flags.host("inner", &[], &[u8::from(inner)]).host("x", &[2], &[x, -x])
}

const HEAD: &str = r#"parameters: (size: 1), backend: Gpu,
    inputs: [(name: "x", dtype: I32, shape: [size], device: Gpu),
             (name: "outer", dtype: Bool, shape: []), (name: "inner", dtype: Bool, shape: [], device: Gpu)]"#;

fn random_graphs_agree_with_an_interpreter_whatever_the_caller_does(target: Target) {
    let seeds = crate::setting("STREAMPLAN_TEST_SEEDS").unwrap_or(150);
    let pools = [1, 2, 4].map(|threads| Pool::builder().threads(threads).build().unwrap());
    let (mut tried, mut tally) = (0, live::Tally::default());
    for seed in 0..seeds {
        let Some((case, plan)) = live::case(seed) else { continue };
        let mut rng = fastrand::Rng::with_seed(!seed);
        let builder = builder(&plan, target).in_flight(rng.usize(1..5)).backlog(rng.usize(..3));
        let builder = builder.pool(pools[rng.usize(..3)].clone()).weights(&stateful::weights());
        let builder = builder.replay(rng.u8(..4) > 0).trace(rng.u8(..8) == 0);
        live::drive(&case, &plan, mix::bind(builder).build().unwrap(), seed, &mut tally);
        tried += 1;
    }
    assert!(tried > seeds / 2 && tally.early_outputs > 0, "{tried} graphs: {tally:?}");
}

fn full_pipelines_and_rehearsals_keep_their_order(target: Target) {
    for seed in 500..560 {
        let Some((case, plan)) = live::case(seed) else { continue };
        builder(&plan, target).rehearsal(0.05, Some(seed)).unwrap().run(6).unwrap();
        let builder = builder(&plan, target).weights(&stateful::weights());
        let mut runtime = mix::bind(builder).build().unwrap();
        let results = runtime.pipeline((0..16).map(conditions::inputs));
        for (outputs, expected) in results.zip(case.interpret(16).0) {
            let outputs = outputs.unwrap();
            for (name, expected) in expected {
                assert_eq!(values(&outputs, &name), expected, "seed {seed}\n{}", plan.listing());
            }
        }
    }
}

fn a_skipped_operator_is_not_called(target: Target) {
    let plan = compile(&format!(
        r#"({HEAD}, nodes: [
            (name: "pair", op: "my.pair", backend: Cpu, inputs: ["x"], when: "inner", otherwise: ["", "x"],
             outputs: [(name: "a", dtype: I32, shape: [1]), (name: "b", dtype: I32, shape: [2])]),
            (name: "flat", op: "reshape", inputs: ["x"], params: (shape: [1, 2]), when: "outer"),
        ], outputs: ["a", "b", "flat"])"#
    ));
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let builder = builder(&plan, target).host_fn("my.pair", move |step| {
        counted.fetch_add(step.node().input_count(), Relaxed);
        step.output::<i32>(0)?.fill(7);
        step.output::<i32>(1)?.fill(8);
        Ok(())
    });
    let mut runtime = builder.build().unwrap();
    for flag in [true, false, true, false, false] {
        let outputs = runtime.run(given(3, flag, flag)).unwrap();
        let found = ["a", "b", "flat"].map(|name| values(&outputs, name)).concat();
        assert_eq!(found, if flag { [7, 8, 8, 3, -3] } else { [0, 3, -3, 0, 0] });
    }
    assert_eq!(calls.load(Relaxed), 2);
}

fn a_skipped_block_keeps_its_state_and_conditions_nest(target: Target) {
    let plan = compile(&format!(
        r#"({HEAD},
        blocks: [
            (name: "double", inputs: ["x"], nodes: [(name: "self", op: "add", inputs: ["x", "x"])], outputs: ["self"]),
            (name: "ledger", inputs: ["x", "flag"],
             constants: [(name: "at", dtype: I32, shape: [], values: 1)],
             state: [(name: "total", dtype: I32, shape: [2], device: Gpu, next: "sum"),
                     (name: "log", dtype: I32, shape: [4], device: Gpu, next: "flat"),
                     (name: "last", dtype: I32, shape: [2], next: "x")],
             nodes: [
                (name: "big", use: "double", inputs: ["x"], when: "flag", otherwise: ["x"]),
                (name: "sum", op: "add", inputs: ["total", "big"]),
                (name: "rows", op: "reshape", inputs: ["log"], params: (shape: [2, 2])),
                (name: "put", op: "update", inputs: ["rows", "sum", "at"]),
                (name: "flat", op: "reshape", inputs: ["put"], params: (shape: [4])),
                (name: "back", op: "neg", inputs: ["sum"], when: "flag", otherwise: ["last"]),
             ],
             outputs: ["sum", "back", "x"]),
        ],
        nodes: [
            (name: "l", use: "ledger", inputs: ["x", "inner"], outputs: ["sum", "back", "same"],
             when: "outer", otherwise: ["x", "", ""]),
            (name: "eight", use: "double", inputs: ["x"], repeat: 3, chain: ["x"], when: "outer", otherwise: ["x"]),
            (name: "none", use: "double", inputs: ["x"], repeat: 0, chain: ["x"], when: "outer"),
        ],
        outputs: ["sum", "back", "same", "eight", "none"])"#
    ));
    let mut runtime = builder(&plan, target).build().unwrap();
    let (mut total, mut last) = (0, 0);
    for x in 1..13 {
        let (outer, inner) = (x % 3 != 0, x % 2 == 0);
        let mut expected = [x, 0, 0, x, 0];
        if outer {
            total += if inner { 2 * x } else { x };
            expected = [total, if inner { -total } else { last }, x, 8 * x, x];
            last = x;
        }
        let outputs = runtime.run(given(x, outer, inner)).unwrap();
        for (name, value) in ["sum", "back", "same", "eight", "none"].into_iter().zip(expected) {
            assert_eq!(values(&outputs, name), [value, -value], "`{name}` for {x}");
        }
        let state = |name| runtime.state().get(name).unwrap().to_vec::<i32>().unwrap();
        let states = ["l.total", "l.log", "l.last"].map(state).concat();
        assert_eq!(states, [total, -total, 0, 0, total, -total, last, -last]);
    }
}

fn states_are_kept_however_a_skipped_block_writes_them(target: Target) {
    // Each body leaves `x` in the first row of `ring`, or of `self`, unless a condition is false.
    let put = r#"name: "put", op: "update", inputs: ["ring", "x", "at"]"#;
    let most = r#"(name: "self", op: "max", inputs: ["new"], params: (axes: [0]))"#;
    let bodies = [
        format!(r#"({put}, outputs: [(name: "new")], when: "flag", otherwise: ["ring"]), {most}"#),
        format!(r#"({put}), (name: "new", op: "relu", inputs: ["put"]), {most}"#),
        format!(r#"(name: "new", op: "reshape", inputs: ["x"], params: (shape: [1, 2])), {most}"#),
        r#"(name: "self", op: "relu", inputs: ["x"], when: "flag"),
           (name: "new", op: "reshape", inputs: ["self"], params: (shape: [1, 2]))"#
            .to_owned(),
    ];
    for body in bodies {
        let plan = compile(&format!(
            r#"({HEAD},
            blocks: [
                (name: "cache", inputs: ["x", "flag"], constants: [(name: "at", dtype: I32, shape: [], values: 0)],
                 state: [(name: "ring", dtype: I32, shape: [1, 2], device: Gpu, next: "new"),
                         (name: "last", dtype: I32, shape: [2], next: "self")],
                 nodes: [{body}], outputs: ["self"]),
                (name: "wrapper", inputs: ["x", "flag"], outputs: ["v"],
                 nodes: [(name: "v", use: "cache", inputs: ["x", "flag"], when: "flag", otherwise: ["x"])]),
            ],
            nodes: [(name: "u", use: "wrapper", inputs: ["x", "inner"], when: "outer")], outputs: ["u"])"#
        ));
        let (mut runtime, mut kept) = (builder(&plan, target).build().unwrap(), 0);
        for x in 1..9 {
            let (outer, inner) = (x % 3 != 0, x % 2 == 1);
            kept = if outer && inner { x } else { kept };
            let outputs = runtime.run(given(x, outer, inner)).unwrap();
            assert_eq!(values(&outputs, "u")[0], if outer { x } else { 0 }, "{x}: {body}");
            let first = |name| runtime.state().get(name).unwrap().to_vec::<i32>().unwrap()[0];
            assert_eq!(["u.v.ring", "u.v.last"].map(first), [kept; 2], "{x}: {body}");
        }
    }
}

fn one_tensor_is_an_output_on_both_devices(target: Target) {
    for backend in ["Cpu", "Gpu"] {
        let plan = compile(&format!(
            r#"({HEAD}, nodes: [(name: "y", op: "neg", backend: {backend}, inputs: ["x"])],
            outputs: [(name: "y", device: Gpu), (name: "seen", tensor: "y", device: Cpu), (name: "again", tensor: "y")])"#
        ));
        let mut outputs =
            builder(&plan, target).build().unwrap().run(given(3, true, true)).unwrap();
        assert_eq!(["y", "seen", "again"].map(|name| values(&outputs, name)), [[-3, 3]; 3]);
        let is_on_gpu = outputs.get("y").unwrap().device_address().is_some();
        assert_eq!(is_on_gpu, target != Target::Cpu);
        assert_eq!(outputs.take_owned("seen").unwrap().as_slice::<i32>().unwrap(), [-3, 3]);
    }
}

conformance![
    random_graphs_agree_with_an_interpreter_whatever_the_caller_does,
    full_pipelines_and_rehearsals_keep_their_order,
    a_skipped_operator_is_not_called,
    a_skipped_block_keeps_its_state_and_conditions_nest,
    states_are_kept_however_a_skipped_block_writes_them,
    one_tensor_is_an_output_on_both_devices,
];
