//! Comparing plans by meaning.

use std::fs;

use streamplan::{CompileOptions, Graph, Plan, Policy};

use crate::{compile, graph, node, random_graph, repository, shipped, sketch};

/// The same plan with its streams numbered backwards.
pub fn renumbered(plan: &Plan) -> Plan {
    let text = plan.to_ron();
    let mut parts = text.split(" stream: ");
    let head = parts.next().unwrap().to_owned();
    let text = parts.fold(head, |text, part| {
        let (number, rest) = part.split_once(',').unwrap();
        text + &format!(" stream: {},{rest}", plan.streams() - 1 - number.parse::<usize>().unwrap())
    });
    Plan::parse(&text).unwrap()
}

/// The lines above the totals, with single spaces.
fn changes(old: &Plan, new: &Plan) -> Vec<String> {
    let diff = old.diff(new);
    assert!(!diff.is_empty());
    let text = diff.to_string();
    let lines = text.lines().take_while(|line| !line.is_empty());
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn edited(text: &str, from: &str, to: &str) -> Vec<String> {
    assert!(text.contains(from), "{from}");
    changes(&compile(text, Policy::Dfs), &compile(&text.replacen(from, to, 1), Policy::Dfs))
}

/// A plan of independent steps, from each stream's names in order.
fn placed(streams: &[&str]) -> Plan {
    let step = |(stream, name)| {
        format!("(name: \"{name}\", op: \"my.op\", backend: Gpu, stream: {stream}, cost_us: 1),")
    };
    let steps = streams
        .iter()
        .enumerate()
        .flat_map(|(at, names)| names.chars().map(move |name| (at, name)));
    Plan::parse(&format!(
        "Plan(version: 1, name: \"g\", policy: Auto, fusion: true, streams: {}, \
         arenas: (device: 0, pinned: 0, host: 0), steps: [{}], tensors: [], outputs: [])",
        streams.len(),
        steps.map(step).collect::<String>()
    ))
    .unwrap()
}

#[test]
fn renumbered_streams_are_no_difference() {
    for seed in 0..20 {
        let plan = compile(&random_graph(seed, 50, 12), Policy::Dfs);
        let other = renumbered(&plan);
        assert_ne!(plan.to_ron(), other.to_ron());
        assert!(plan.diff(&other).is_empty(), "{}", plan.diff(&other));
        assert_eq!(plan.diff(&other).to_string(), "no differences");
    }
}

#[test]
fn the_options_that_made_a_plan_are_no_difference() {
    let chain = sketch("a b:a c:b");
    assert!(compile(&chain, Policy::Single).diff(&compile(&chain, Policy::Dfs)).is_empty());
}

#[test]
fn moves_come_with_their_waits_and_totals() {
    let text = sketch("a b:a c:a d:b,c").replace("keep: true,", "keep: true, cost_us: 10,");
    let (old, new) = (compile(&text, Policy::Single), compile(&text, Policy::Dfs));
    assert_eq!(
        changes(&old, &new),
        ["moved c: stream 0 -> stream 1, first", "wait added c: for a", "wait added d: for c"]
    );
    let text = old.diff(&new).to_string();
    assert!(text.contains("\nstreams  1 -> 2\nwaits    0 -> 2\nmemory   "), "{text}");
    assert!(text.ends_with("time     40.0 us -> 32.0 us modelled (-20.0%)"), "{text}");
    assert_eq!(changes(&new, &old)[1..], ["wait removed c: for a", "wait removed d: for c"]);
}

#[test]
fn the_fewest_steps_are_said_to_move() {
    // Pairing the largest overlap first, `abc`, would move four.
    let found = changes(&placed(&["abcde", "fg"]), &placed(&["abcfg", "de"]));
    let moved: Vec<_> = found.iter().map(|line| &line[..7]).collect();
    assert_eq!(moved, ["moved a", "moved b", "moved c"]);
    assert_eq!(found[0], "moved a: to another stream, first");
    assert_eq!(
        changes(&placed(&["abcde"]), &placed(&["bcdea"])),
        ["reordered a: on stream 0, after e"]
    );
}

#[test]
fn steps_come_and_go() {
    let (old, new) =
        (compile(&sketch("a b:a"), Policy::Dfs), compile(&sketch("a c:a"), Policy::Dfs));
    assert_eq!(
        changes(&old, &new),
        ["removed b: my.op(a) on stream 0", "added c: my.op(a) on stream 0"]
    );
}

#[test]
fn each_change_to_a_node_is_named() {
    let text = graph(&(node("a", &[""; 0], "params: (k: 1), cost_us: 2") + &node("b", &["a"], "")));
    for (from, to, expected) in [
        ("my.op", "my.other", "operator my.op -> my.other"),
        ("k: 1", "k: 2", "parameter k 1 -> 2"),
        ("k: 1", "k: 1, j: \"x\"", "parameter j none -> \"x\""),
        ("cost_us: 2", "cost_us: 3", "cost 2.0 us -> 3.0 us"),
        ("cost_us: 2", "cost_us: 2.01", "cost 2 us -> 2.01 us"),
        ("cost_us: 2", "cost_us: 2, scratch_bytes: 8", "scratch none -> 8 bytes"),
        ("F32", "I32", "outputs a F32[64] in device -> a I32[64] in device"),
        ("Gpu", "Mixed", "backend Gpu -> Mixed"),
    ] {
        assert_eq!(edited(&text, from, to), [format!("changed a: {expected}")]);
    }
    assert_eq!(edited(&text, "[\"a\"]", "[\"a\", \"a\"]"), ["changed b: inputs a -> a, a"]);
    let one = text.replace("cost_us: 2", "cost_us: 1");
    assert_eq!(edited(&one, "cost_us: 1", ""), ["changed a: cost 1.0 us -> unstated"]);
    let respelled = compile(&text.replace("k: 1", "k: 1.0"), Policy::Dfs);
    assert!(compile(&text, Policy::Dfs).diff(&respelled).is_empty());
}

#[test]
fn inputs_constants_and_outputs_count() {
    let text = r#"Graph(name: "g", dims: [(name: "n", max: 8)],
        inputs: [(name: "x", dtype: F32, shape: ["n"])],
        constants: [(name: "k", dtype: F32, values: [1, 2])],
        nodes: [(name: "a", op: "my.op", backend: Cpu, inputs: ["x", "k"], keep: true,
                 outputs: [(name: "a", dtype: F32, shape: [])])],
        outputs: ["a"])"#;
    assert_eq!(edited(text, "[1, 2]", "[1, 3]"), ["changed constant k: its values"]);
    assert_eq!(edited(text, "max: 8", "max: 9"), ["changed dim n: <= 8 -> <= 9"]);
    assert_eq!(edited(text, "F32", "F64"), ["changed input x: F32[n] in host -> F64[n] in host"]);
    assert_eq!(edited(text, "[\"a\"]", "[]"), ["removed output a: a F32[] in host"]);
}

#[test]
fn a_larger_arena_alone_is_a_difference() {
    let plan = placed(&["a"]);
    let larger = Plan::parse(&plan.to_ron().replace("device: 0", "device: 256")).unwrap();
    assert!(plan.diff(&larger).to_string().contains("memory   0 B -> 256 B (device +256 bytes)"));
}

#[test]
fn fused_nodes_are_followed() {
    let text = fs::read_to_string(repository("plans/imagenet.ron")).unwrap();
    let found = edited(&text, "probability: 0.5", "probability: 0.25");
    assert!(
        found.contains(
            &"changed batch: fused node flipped, parameter probability 0.5 -> 0.25".into()
        ),
        "{found:?}"
    );
    let apart = Graph::parse(&text).unwrap().compile(&CompileOptions::new().fusion(false)).unwrap();
    assert_eq!(
        changes(&apart, &shipped("imagenet"))[..2],
        ["fused cropped: into batch", "fused flipped: into batch"]
    );
}

#[test]
fn the_order_of_inputs_and_outputs_counts() {
    let [x, y] =
        ["x", "y"].map(|name| format!("(name: {name:?}, dtype: F32, shape: [4], device: Gpu)"));
    let nodes = node("a", &["x"], "") + &node("b", &["y"], "");
    let text = format!(r#"(inputs: [{x}, {y}], nodes: [{nodes}], outputs: ["a", "b"])"#);
    let swapped = edited(&text, r#"["a", "b"]"#, r#"["b", "a"]"#);
    assert_eq!(swapped, ["changed order of outputs: a, b -> b, a"]);
    let swapped = edited(&text, &format!("{x}, {y}"), &format!("{y}, {x}"));
    assert_eq!(swapped, ["changed order of inputs: x, y -> y, x"]);
}
