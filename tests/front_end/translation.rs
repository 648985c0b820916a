//! What the front end makes of a valid graph.

use std::fs;

use streamplan::{DType, Dim, Graph, Memory, Plan, Value};

use crate::{assert_says, compile, stable};

fn step_names(plan: &Plan) -> Vec<&str> {
    let mut names: Vec<_> = plan.steps().map(|step| step.name()).collect();
    names.sort_unstable();
    names
}

fn inputs_of<'a>(plan: &'a Plan, step: &str) -> Vec<&'a str> {
    plan.step(step).unwrap().inputs().map(|tensor| tensor.name()).collect()
}

fn param<'a>(plan: &'a Plan, step: &str, name: &str) -> &'a Value {
    plan.step(step).unwrap().params().find(|(found, _)| *found == name).unwrap().1
}

#[test]
fn nodes_that_nothing_needs_are_dropped_with_a_warning() {
    let graph = Graph::parse(
        r#"(inputs: [(name: "x", dtype: F32, shape: [2]), (name: "unread", dtype: U8, shape: [])],
        constants: [(name: "c", dtype: F32, values: [1, 2])],
        nodes: [
            (name: "feeds_dead", op: "add", backend: Cpu, inputs: ["x", "c"]),
            (name: "dead", op: "relu", backend: Cpu, inputs: ["feeds_dead"]),
            (name: "kept", op: "relu", backend: Cpu, inputs: ["x"], keep: true),
            (name: "awaited", op: "relu", backend: Cpu, inputs: ["x"]),
            (name: "effect", op: "my.log", backend: Cpu, after: ["awaited"]),
        ])"#,
    )
    .unwrap();
    let warnings: Vec<_> = graph.warnings().collect();
    assert_eq!(warnings.len(), 2);
    assert_says(warnings[0], "<graph>:4: node `feeds_dead` is dropped");
    assert_says(warnings[1], "<graph>:5: node `dead` is dropped");
    let plan = graph.compile(&stable()).unwrap();
    assert_eq!(step_names(&plan), ["awaited", "effect", "kept"]);
    assert_eq!(plan.inputs().map(|input| input.name()).collect::<Vec<_>>(), ["x", "unread"]);
    assert!(plan.tensor("c").is_none());
}

#[test]
fn a_graph_without_nodes_compiles() {
    let plan = compile("(nodes: [])");
    assert_eq!((plan.steps().len(), plan.streams()), (0, 0));
    assert_eq!(Plan::parse(&plan.to_ron()).unwrap().to_ron(), plan.to_ron());
}

#[test]
fn costs_are_given_estimated_or_one() {
    let plan = compile(
        r#"(inputs: [(name: "x", dtype: F32, shape: [4096, 4096], device: Gpu)], nodes: [
            (name: "given", op: "relu", backend: Gpu, inputs: ["x"], keep: true, cost_us: 3),
            (name: "estimated", op: "relu", backend: Gpu, inputs: ["x"], keep: true),
            (name: "unknown", op: "my.op", backend: Gpu),
        ])"#,
    );
    let cost = |name| plan.step(name).unwrap().cost_us();
    assert_eq!((cost("given"), cost("unknown")), (3.0, 1.0));
    assert!(cost("estimated") > 10.0);
}

#[test]
fn types_are_inferred_through_named_dimensions() {
    let plan = compile(
        r#"(dims: [(name: "n", max: 5)], inputs: [(name: "x", dtype: U8, shape: ["n", 3])], nodes: [
            (name: "wide", op: "cast", backend: Cpu, inputs: ["x"], params: (dtype: "F64")),
            (name: "t", op: "transpose", backend: Cpu, inputs: ["wide"], params: (axes: [1, 0]),
             outputs: [(name: "y")]),
        ], outputs: ["y"])"#,
    );
    let (name, y) = plan.outputs().next().unwrap();
    assert_eq!((name, y.dtype(), y.bytes(), y.offset()), ("y", DType::F64, 120, None));
    assert_eq!(y.shape(), [Dim::Fixed(3), Dim::Named { name: "n".into(), max: 5 }]);
    assert_eq!(plan.dims().collect::<Vec<_>>(), [("n", 5)]);
    assert_eq!(plan.source(), None);
}

#[test]
fn random_nodes_share_keys_and_differ_in_salt() {
    let plan = compile(
        r#"(nodes: [
            (name: "a", op: "uniform", backend: Cpu, params: (shape: [4])),
            (name: "foobar", op: "normal", backend: Cpu, params: (shape: [4, 2])),
            (name: "c", op: "uniform", backend: Cpu, params: (shape: [5])),
        ], outputs: ["a", "foobar", "c"])"#,
    );
    assert_eq!(step_names(&plan), ["a", "c", "foobar", "samples_4.keys", "samples_5.keys"]);
    assert_eq!(inputs_of(&plan, "a"), inputs_of(&plan, "foobar"));
    assert_eq!(inputs_of(&plan, "c"), ["samples_5.keys"]);
    assert_eq!(*param(&plan, "a", "salt"), Value::Int(0xaf63_dc4c_8601_ec8c_u64 as i64));
    assert_ne!(param(&plan, "a", "salt"), param(&plan, "foobar", "salt"));
}

#[test]
fn the_source_gives_its_batch_and_keys_wherever_it_stands() {
    let plan = compile(
        r#"(nodes: [
            (name: "coin", op: "coin_flip", backend: Cpu),
            (name: "photos", op: "read_images", backend: Cpu, params: (batch: 6),
             outputs: [(name: "images"), (name: "labels")]),
        ], outputs: ["coin", "labels"])"#,
    );
    assert_eq!(plan.source(), Some("photos"));
    assert_eq!(plan.dims().collect::<Vec<_>>(), [("batch", 6)]);
    assert_eq!(inputs_of(&plan, "coin"), ["photos.keys"]);
}

#[test]
fn a_dropped_source_takes_its_dimension_along() {
    let plan = compile(r#"(nodes: [(name: "photos", op: "read_images", backend: Cpu)])"#);
    assert_eq!((plan.source(), plan.dims().len()), (None, 0));
}

#[test]
fn a_parameter_that_names_a_tensor_becomes_an_input() {
    let graph = r#"(nodes: [
        (name: "photos", op: "read_images", backend: Cpu),
        (name: "small", op: "resize", backend: Cpu, inputs: ["photos"], params: (size: [8, 8])),
        (name: "width", op: "uniform", backend: Cpu, params: (range: [0.5, 2])),
        (name: "soft", op: "gaussian_blur", backend: Cpu, inputs: ["small"], params: (window: 3, sigma: "width")),
    ], outputs: ["soft"])"#;
    assert_eq!(inputs_of(&compile(graph), "soft")[..2], ["small", "width"]);
    let misspelt = crate::edited(graph, r#"sigma: "width""#, r#"sigma: "widht""#);
    assert_says(Graph::parse(&misspelt).unwrap_err(), "did you mean `width`?");
}

#[test]
fn constants_are_encoded_and_placed_where_they_are_read() {
    let plan = compile(
        r#"(constants: [
            (name: "gpu_only", dtype: I32, values: [[1, 2], [3, -1]]),
            (name: "both", dtype: F16, values: 1.5),
            (name: "asked", dtype: Bool, shape: [1, 2], values: [true, 0], device: Cpu),
        ], nodes: [
            (name: "a", op: "my.op", backend: Gpu, inputs: ["gpu_only", "both", "asked"]),
            (name: "b", op: "my.op", backend: Cpu, inputs: ["both"]),
        ])"#,
    );
    let constant = |name| {
        let tensor = plan.tensor(name).unwrap();
        let shape: Vec<_> = tensor.shape().iter().map(Dim::max).collect();
        (tensor.memory(), shape, tensor.constant().unwrap().to_vec())
    };
    let integers = [1, 2, 3, -1_i32].map(i32::to_le_bytes).concat();
    assert_eq!(constant("gpu_only"), (Memory::Device, vec![2, 2], integers));
    assert_eq!(constant("both"), (Memory::Host, vec![], vec![0x00, 0x3e]));
    assert_eq!(constant("asked"), (Memory::Host, vec![1, 2], vec![1, 0]));
}

#[test]
fn sorting_accepts_any_order_but_no_cycle() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.ron");
    let node = |index: usize| {
        let inputs = [index / 2, index - 1].map(|earlier| format!("\"t{earlier}\"")).join(", ");
        format!(r#"(name: "t{index}", op: "add", backend: Gpu, inputs: [{inputs}]),"#)
    };
    let graph = |nodes: &[String]| {
        let input = r#"(name: "t0", dtype: F32, shape: [2], device: Gpu)"#;
        format!(r#"(inputs: [{input}], nodes: [{}], outputs: ["t30"])"#, nodes.concat())
    };
    let mut nodes: Vec<_> = (1..=30).map(node).collect();
    let in_order = compile(&graph(&nodes)).to_ron();
    let streams_and_waits = |plan: &str| plan[..plan.find("tensors:").unwrap()].to_owned();
    fastrand::Rng::with_seed(2).shuffle(&mut nodes);
    fs::write(&path, graph(&nodes)).unwrap();
    assert_says(Graph::load(&path).unwrap_err(), "--sort");
    let sorted = Graph::load_sorted(&path).unwrap();
    let plan = sorted.compile(&stable()).unwrap().to_ron();
    assert_eq!(streams_and_waits(&plan), streams_and_waits(&in_order));
    assert_eq!(compile(&sorted.to_ron()).to_ron(), in_order);

    fs::write(&path, crate::edited(&graph(&nodes), r#"["t0", "t0"]"#, r#"["t0", "t2"]"#)).unwrap();
    assert_says(Graph::load_sorted(&path).unwrap_err(), "nodes form a cycle");
}
