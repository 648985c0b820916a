//! Graphs and edited plans that are refused, each beside its message.

use streamplan::{CompileOptions, Graph, Plan, Policy};

use crate::assert_snapshot;

const SOUND: &str = r#"Graph(
    dims: [(name: "n", max: 8)],
    inputs: [(name: "x", dtype: F32, shape: [8], device: Gpu), (name: "i", dtype: I64, shape: [], device: Gpu)],
    weights: [(name: "w", dtype: F32, shape: [8])],
    state: [(name: "s", dtype: F32, shape: [8], device: Gpu, next: "u")],
    nodes: [
        (name: "a", op: "add", backend: Gpu, inputs: ["x", "w"]),
        (name: "v", op: "my.view", backend: Gpu, inputs: ["a"], outputs: [(name: "v", dtype: F32, shape: [4], view_of: "a", offset: 16)]),
        (name: "b", op: "my.edit", backend: Gpu, inputs: ["a"], outputs: [(name: "b", dtype: F32, shape: [8], overwrites: "a")]),
        (name: "r", op: "neg", backend: Gpu, inputs: ["v"]),
        (name: "u", op: "update", backend: Gpu, inputs: ["s", "r", "i"]),
        (name: "y", op: "add", backend: Gpu, inputs: ["u", "b"]),
    ],
    outputs: ["y"],
)"#;

pub fn each_refusal(
    text: &str,
    edits: &[(&str, &str)],
    read: fn(&str) -> streamplan::Result<()>,
) -> String {
    read(text).unwrap();
    let mut all = String::new();
    for (old, new) in edits {
        assert!(text.contains(old), "{old} is not in {text}");
        let error = read(&text.replacen(old, new, 1)).expect_err(new);
        all += &format!("### {old}  =>  {new}\n{error}\n\n");
    }
    all
}

#[test]
fn graphs() {
    let edits = [
        (r#"inputs: ["v"])"#, r#"inputs: ["v"], after: ["b"])"#),
        (r#"["u", "b"]"#, r#"["a", "b"]"#),
        (r#"view_of: "a", offset: 16"#, r#"overwrites: "a""#),
        (r#"["a"], outputs: [(name: "b""#, r#"["a", "v"], outputs: [(name: "b""#),
        (r#"outputs: ["y"]"#, r#"outputs: ["y", "v"]"#),
        (r#"["s", "r""#, r#"["x", "r""#),
        (r#"["s", "r""#, r#"["w", "r""#),
        (r#""r", "i"]"#, r#""r", "x"]"#),
        ("offset: 16", "offset: 20"),
        ("offset: 16", "offset: 2"),
        ("offset: 16", "offset: 18446744073709551615"),
        (r#"view_of: "a", offset"#, r#"view_of: "x", offset"#),
        (r#"view_of: "a", offset"#, "offset"),
        (r#"overwrites: "a""#, r#"overwrites: "a", view_of: "a""#),
        (r#""my.edit", backend: Gpu"#, r#""my.edit", backend: Mixed"#),
        (r#"inputs: ["v"])"#, r#"inputs: ["v"], outputs: [(name: "r", overwrites: "v")])"#),
        (r#"next: "u""#, r#"next: "r""#),
        (r#"next: "u""#, r#"next: "uu""#),
        (r#"next: "u""#, r#"next: "u", values: [1, 2]"#),
        (r#"[8], device: Gpu, next"#, r#"["n"], device: Gpu, next"#),
        (r#"(name: "w", dtype"#, r#"(name: "s", dtype: F32, shape: [8]), (name: "w", dtype"#),
        (
            r#""neg", backend: Gpu, inputs: ["v"]"#,
            r#""reshape", backend: Gpu, inputs: ["v"], params: (shape: [3, -1])"#,
        ),
        (
            r#""neg", backend: Gpu, inputs: ["v"]"#,
            r#""slice", backend: Gpu, inputs: ["v"], params: (end: "n")"#,
        ),
    ];
    assert_snapshot("graphs", &each_refusal(SOUND, &edits, |text| Graph::parse(text).map(drop)));
}

#[test]
fn a_view_must_fit_at_every_size() {
    let text = r#"(dims: [(name: "n", max: 8)], inputs: [(name: "x", dtype: F32, shape: ["n", 4])],
        nodes: [(name: "v", op: "my.view", backend: Cpu, inputs: ["x"], outputs: [(name: "v", dtype: F32, shape: SHAPE, view_of: "x")])],
        outputs: ["v"])"#;
    Graph::parse(&text.replace("SHAPE", r#"[2, "n"]"#)).unwrap();
    let error = Graph::parse(&text.replace("SHAPE", "[4]")).unwrap_err().to_string();
    assert!(error.contains("does not fit in F32[n, 4] at each of its sizes"), "{error}");
}

#[test]
fn plans() {
    let plan = Graph::parse(SOUND)
        .unwrap()
        .compile(&CompileOptions::new().policy(Policy::Single))
        .unwrap();
    let edits = [
        (r#" waits_previous: ["y"],"#, ""),
        (r#"View("a", 16)"#, r#"View("a", 32)"#),
        (r#"View("a", 16)"#, r#"View("v", 0)"#),
        (r#"View("a", 16)"#, r#"View("y", 0)"#),
        (r#"Overwrites("a")"#, "Arena(0)"),
        (r#"Overwrites("s")"#, r#"Replaces("s")"#),
        (r#"Overwrites("s")"#, r#"Overwrites("w")"#),
        ("output: 0, input: 0", "output: 0, input: 1"),
        ("output: 0, input: 0", "output: 1, input: 0"),
        (r#"next: "u""#, r#"next: "s""#),
        (r#"next: "u""#, r#"next: "b""#),
        (r#"next: "u""#, r#"next: "u", values: "AAAA""#),
        (r#"place: Output"#, r#"place: Replaces("a")"#),
        (r#"(name: "y", tensor: "y")"#, r#"(name: "y", tensor: "u")"#),
    ];
    assert_snapshot(
        "plans",
        &each_refusal(&plan.to_ron(), &edits, |text| Plan::parse(text).map(drop)),
    );
}

#[track_caller]
fn assert_refused(graph: &str, words: &str) {
    let error = Graph::parse(graph).unwrap_err().to_string();
    assert!(error.contains(words) && error.contains("<graph>:"), "{error}");
}

#[test]
fn a_view_on_the_other_side_must_be_aligned_in_its_copy() {
    let graph = r#"(inputs: [(name: "x", dtype: U8, shape: [16])], outputs: ["y"], nodes: [
        (name: "a", op: "slice", backend: Cpu, inputs: ["x"], params: (start: 1)),
        (name: "b", op: "slice", backend: Gpu, inputs: ["a"], params: (start: 3)),
        (name: "c", op: "my.view", backend: Gpu, inputs: ["b"],
         outputs: [(name: "c", dtype: I32, shape: [2], view_of: "b")]),
        (name: "y", op: "neg", backend: Gpu, inputs: ["c"])])"#;
    assert_refused(graph, "I32 cannot start at byte 3");
}

#[test]
fn a_kept_view_cannot_follow_the_write_over_it() {
    let graph = r#"(backend: Cpu, inputs: [(name: "x", dtype: F32, shape: [4]), (name: "i", dtype: I64, shape: [])],
        state: [(name: "c", dtype: F32, shape: [2, 4], next: "u"), (name: "p", dtype: F32, shape: [8], next: "v")],
        nodes: [(name: "u", op: "update", inputs: ["c", "x", "i"]),
            (name: "v", op: "reshape", inputs: ["c"], params: (shape: [8]), after: ["u"])])"#;
    assert_refused(graph, "node `u` overwrites `c`, and node `v`, which cannot run first");
}

#[test]
fn reads_of_a_whole_times_writes_of_its_parts_have_a_limit() {
    let graph = r#"(backend: Cpu, state: [(name: "s", dtype: F32, shape: [2001], next: "s")],
        blocks: [(name: "both", parameters: (at: 0), inputs: ["s"], nodes: [
            (name: "read", op: "my.read", inputs: ["s"]),
            (name: "part", op: "slice", inputs: ["s"], params: (start: at, end: "{at + 1}")),
            (name: "write", op: "my.write", inputs: ["part"], keep: true,
             outputs: [(name: "new", dtype: F32, shape: [1], overwrites: "part")])])],
        nodes: [(name: "u", use: "both", inputs: ["s"], repeat: 2001, params: (at: i))])"#;
    assert_refused(graph, "wait for more than 4000000 reads");
}

#[test]
fn a_state_that_is_overwritten_from_the_other_side_gets_a_warning() {
    assert_eq!(Graph::parse(SOUND).unwrap().warnings().len(), 0);
    let graph = Graph::parse(&SOUND.replace("device: Gpu, next", "next")).unwrap();
    let warning = "<graph>:11: state `s` is copied to node `u` and back in each iteration; give it \
                   `device: Gpu`";
    assert_eq!(graph.warnings().collect::<Vec<_>>(), [warning]);
}

#[test]
fn a_view_without_a_step_cannot_bring_in_the_sources_dimension() {
    let graph = r#"(backend: Cpu, dims: [(name: "n", max: 3)], constants: [(name: "k", dtype: I64, values: [1, 2, 3])],
        nodes: [(name: "v", op: "slice", inputs: ["k"], params: (end: "n")),
            (name: "y", op: "sum", inputs: ["v"]),
            (name: "images", op: "read_images", params: (batch: 3)),
            (name: "places", op: "range", inputs: ["images.labels"], params: (count: "batch"))],
        outputs: ["y", "places"])"#;
    let plan = Graph::parse(graph).unwrap().compile(&CompileOptions::new()).unwrap().to_ron();
    let error = Plan::parse(&plan.replace(r#"["n"]"#, r#"["batch"]"#)).unwrap_err().to_string();
    assert!(error.contains("`v` uses `batch`, but can be read before `images` sets it"), "{error}");
}
