//! State, weights and aliases in the listing, the report, the JSON, `diff` and `explain`.

use serde_json::{Value, json};
use streamplan::{CompileOptions, Graph, Plan, Policy};

use crate::assert_snapshot;

const GRAPH: &str = r#"Graph(
    name: "shared",
    inputs: [(name: "x", dtype: F32, shape: [8], device: Gpu)],
    weights: [(name: "w", dtype: F32, shape: [8], key: "layer.0.w")],
    state: [
        (name: "total", dtype: F32, shape: [8], device: Gpu, next: "sum"),
        (name: "last", dtype: F32, shape: [8], device: Gpu, next: "x"),
    ],
    nodes: [
        (name: "a", op: "mul", backend: Gpu, inputs: ["last", "w"], cost_us: 10),
        (name: "half", op: "slice", backend: Gpu, inputs: ["a"], params: (start: 4)),
        (name: "b", op: "my.edit", backend: Gpu, inputs: ["a"], outputs: [(name: "b", dtype: F32, shape: [8], overwrites: "a")], cost_us: 10),
        (name: "peek", op: "neg", backend: Gpu, inputs: ["half"], cost_us: 10),
        (name: "sum", op: "add", backend: Gpu, inputs: ["total", "b"], cost_us: 10),
    ],
    outputs: ["sum", "peek"],
)"#;

fn compile(text: &str) -> Plan {
    Graph::parse(text).unwrap().compile(&CompileOptions::new().policy(Policy::Dfs)).unwrap()
}

#[test]
fn every_form_shows_them() {
    let plan = compile(GRAPH);
    let edits = [
        ("layer.0", "layer.1"),
        ("start: 4", "end: 4"),
        ("overwrites", "may_overwrite"),
        (r#"next: "x""#, r#"next: "last""#),
    ];
    let edited = edits.iter().fold(GRAPH.to_owned(), |text, (old, new)| text.replace(old, new));
    let mut parts = vec![
        plan.listing().to_string(),
        plan.report().to_string(),
        plan.diff(&compile(&edited)).to_string(),
    ];
    parts.extend(["b", "sum", "half"].map(|node| plan.explain(node).unwrap()));
    assert_snapshot("forms", &parts.join("\n\n-----\n"));
}

#[test]
fn the_json_places_aliases_of_temporaries() {
    let json: Value = serde_json::from_str(&compile(GRAPH).to_json()).unwrap();
    let find = |list: &str, name: &str| {
        json[list].as_array().unwrap().iter().find(|it| it["name"] == name)
    };
    let offset = |name| find("buffers", name).unwrap()["offset"].as_u64().unwrap();
    assert_eq!([offset("half"), offset("b")], [offset("a") + 16, offset("a")]);
    assert!(find("buffers", "sum").is_none() && find("steps", "half").is_none());
    assert_eq!(find("steps", "peek").unwrap()["inputs"], json!(["half"]));
    assert_eq!(
        json["tensors"]["w"],
        json!({
            "index": 1, "dtype": "F32", "shape": [8], "bytes": 32, "memory": "device",
            "given_as": "weight", "key": "layer.0.w",
        })
    );
    assert_eq!(json["tensors"]["total"]["next"], "sum");
}

#[test]
fn the_period_is_the_slowest_cycle_over_its_iterations() {
    let node = |name: &str, input: &str, cost: u32| {
        format!(
            r#"(name: "{name}", op: "my.op", backend: Cpu, inputs: ["{input}"], outputs: [(name: "{name}", dtype: U8, shape: [], may_overwrite: "{input}")], cost_us: {cost}),"#
        )
    };
    let period = |nodes: [String; 3]| {
        let text = format!(
            r#"(state: [(name: "s", dtype: U8, shape: [], next: "b")], nodes: [{}], outputs: ["c"])"#,
            nodes.concat()
        );
        let report = compile(&text).report().to_string();
        report.lines().find(|line| line.starts_with("period")).unwrap().to_owned()
    };
    // `c` and `a` overlap, and `b` follows both.
    let with_reader =
        |cost| period([node("a", "s", 100), node("b", "a", 20), node("c", "b", cost)]);
    assert_eq!(with_reader(5), "period   120.0 us at least, because of state");
    assert_eq!(with_reader(500), "period   520.0 us at least, because of state");
}
