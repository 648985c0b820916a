//! What the compiler and the checker make of conditions.

use streamplan::{CompileOptions, Graph, Plan};

use crate::{assert_snapshot, refusals::each_refusal};

const SOUND: &str = r#"Graph(
    inputs: [(name: "x", dtype: F32, shape: [8], device: Gpu), (name: "i", dtype: I64, shape: [], device: Gpu)],
    state: [(name: "s", dtype: F32, shape: [8], device: Gpu, next: "c")],
    nodes: [
        (name: "go", op: "greater", backend: Gpu, inputs: ["i"], params: (scalar: 0)),
        (name: "a", op: "neg", backend: Gpu, inputs: ["x"], when: "go"),
        (name: "v", op: "reshape", backend: Gpu, inputs: ["a"], params: (shape: [8]), when: "go"),
        (name: "c", op: "add", backend: Gpu, inputs: ["v", "s"], when: "go", otherwise: ["s"]),
        (name: "y", op: "abs", backend: Gpu, inputs: ["c"], priority: 2, stream: 1),
    ],
    outputs: ["y", (name: "z", tensor: "y", device: Cpu)],
)"#;

fn compile(text: &str) -> Plan {
    Graph::parse(text).unwrap().compile(&CompileOptions::new()).unwrap()
}

#[test]
fn nodes_of_one_condition_fuse_and_a_kept_state_is_not_copied() {
    let plan = compile(SOUND);
    let names: Vec<_> = plan.steps().map(|step| step.name()).collect();
    assert_eq!(names, ["go", "go.download", "c", "y", "y.download"]);
    let step = plan.step("c").unwrap();
    assert_eq!(step.when().unwrap().name(), "go.pinned");
    assert_eq!(step.otherwise().flatten().map(|it| it.name()).collect::<Vec<_>>(), ["s"]);
    assert_eq!(step.outputs().next().unwrap().within().unwrap().0.name(), "s");
}

#[test]
fn graphs() {
    let edits = [
        (r#"["x"], when: "go""#, r#"["x"], when: "i""#),
        (r#"["x"], when: "go""#, r#"["x"], when: "goo""#),
        (r#"["x"], when: "go""#, r#"["x"], when: "y""#),
        (r#"when: "go", otherwise"#, "otherwise"),
        (r#"otherwise: ["s"]"#, r#"otherwise: ["i"]"#),
        (r#"otherwise: ["s"]"#, r#"otherwise: ["s", "x"]"#),
        (r#"otherwise: ["s"]"#, r#"otherwise: ["c"]"#),
        ("priority: 2", "priority: 10"),
        ("stream: 1", "stream: 1024"),
        (r#""abs", backend: Gpu"#, r#""abs", backend: Cpu"#),
        (r#"name: "z""#, r#"name: "y""#),
        (r#"tensor: "y""#, r#"tensor: "w""#),
    ];
    assert_snapshot(
        "refused_conditions",
        &each_refusal(SOUND, &edits, |it| Graph::parse(it).map(drop)),
    );
}

#[test]
fn plans() {
    let edits = [
        (r#"waits: ["go.download"], "#, ""),
        (r#"when: "go.pinned""#, r#"when: "go""#),
        (r#"when: "go.pinned""#, r#"when: "i""#),
        (r#"when: "go.pinned", "#, ""),
        (r#"otherwise: ["s"]"#, r#"otherwise: ["i"]"#),
        (r#"otherwise: ["s"]"#, r#"otherwise: ["y"]"#),
        (r#"otherwise: ["s"]"#, r#"otherwise: ["s", ""]"#),
        ("priority: 2", "priority: 200"),
    ];
    // On a stream of its own, the step needs its wait.
    let plan = compile(
        &SOUND
            .replace("(scalar: 0)", "(scalar: 0), stream: 0")
            .replace(r#", when: "go""#, r#", stream: 1, when: "go""#),
    );
    let text = plan.to_ron();
    assert_snapshot(
        "refused_conditional_plans",
        &each_refusal(&text, &edits, |it| Plan::parse(it).map(drop)),
    );
}

#[test]
fn pictures_of_different_sizes_are_skipped_only_where_nothing_reads_them() {
    let text = r#"(inputs: [(name: "go", dtype: Bool, shape: [])], nodes: [
        (name: "images", op: "read_images", backend: Cpu, params: (batch: 2)),
        (name: "flipped", op: "flip", backend: Gpu, inputs: ["images"], when: "go"),
        (name: "small", op: "resize", backend: Gpu, inputs: ["flipped"], params: (size: [8, 8]), when: "go"),
    ], outputs: ["small"])"#;
    assert!(compile(text).step("small").unwrap().when().is_some());
    let refusal = |old, new| Graph::parse(&text.replace(old, new)).unwrap_err().to_string();
    assert!(refusal(r#"8]), when: "go""#, "8])").contains("give its readers the same `when`"));
    assert!(refusal("(batch: 2)", r#"(batch: 2), when: "go""#).contains("takes no `when`"));
}
