//! Listings, diffs, explanations and pictures.
//!
//! `INSTA_UPDATE=always cargo test --test inspect` rewrites the plans' snapshots, the README's
//! listing and picture, and the examples in `docs/inspecting.md`.

mod by_node;
#[cfg(feature = "cli")]
mod commands;
mod diff;
mod documents;
mod downstream;
mod explain;
mod json;
mod large;
mod listing;
#[cfg(unix)]
mod page;
mod pictures;

use std::path::{Path, PathBuf};

use streamplan::{CompileOptions, Graph, Plan, Policy};

/// Names that mean something in one of the formats.
const AWKWARD_NAMES: [&str; 10] = [
    "</script><script>document.title='x'</script>",
    "<!-- drawing -->",
    "a \"b\" 'c'",
    "back\\slash\\N\\",
    "&amp; ]]>",
    "畳み込み",
    "שכבה",
    "wait a",
    "{a|b} -> c; #%20",
    "e\u{301}🦀",
];

/// A weight, a state, a view, a pinned stream, a condition and a priority.
const CONDITIONAL: &str = r#"Graph(name: "cond",
    inputs: [(name: "x", dtype: F32, shape: [4])],
    weights: [(name: "w", dtype: F32, shape: [4], key: "layer.0.w")],
    state: [(name: "total", dtype: F32, shape: [4], device: Gpu, next: "sum")],
    nodes: [
        (name: "part", op: "mul", backend: Gpu, inputs: ["x", "w"]),
        (name: "sum", op: "add", backend: Gpu, inputs: ["total", "part"]),
        (name: "half", op: "slice", backend: Gpu, inputs: ["sum"], params: (end: 2)),
        (name: "most", op: "max", backend: Gpu, inputs: ["half"], stream: 0),
        (name: "full", op: "greater", backend: Gpu, inputs: ["most"], params: (scalar: 100)),
        (name: "back", op: "neg", backend: Gpu, inputs: ["sum"], when: "full", otherwise: ["x"], priority: 2),
    ],
    outputs: ["back", "full"],
)"#;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn is_updating() -> bool {
    std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always")
}

fn shipped(name: &str) -> Plan {
    let graph = Graph::load(repository(&format!("plans/{name}.ron"))).unwrap();
    graph.compile(&CompileOptions::new()).unwrap()
}

fn compile(text: &str, policy: Policy) -> Plan {
    Graph::parse(text).unwrap().compile(&CompileOptions::new().policy(policy)).unwrap()
}

/// A device node that writes one tensor of its own name. `rest` is more of its fields.
fn node(name: &str, inputs: &[impl AsRef<str>], rest: &str) -> String {
    let inputs: Vec<&str> = inputs.iter().map(AsRef::as_ref).collect();
    format!(
        "(name: {name:?}, op: \"my.op\", backend: Gpu, inputs: {inputs:?}, keep: true, \
         outputs: [(name: {name:?}, dtype: F32, shape: [64])], {rest}),\n"
    )
}

fn graph(nodes: &str) -> String {
    format!("Graph(name: \"g\", nodes: [\n{nodes}])")
}

/// A graph from words such as `a b:a c:a,b`: each node, and after the colon its inputs.
fn sketch(words: &str) -> String {
    let node = |word: &str| {
        let (name, inputs) = word.split_once(':').unwrap_or((word, ""));
        node(name, &inputs.split_terminator(',').collect::<Vec<_>>(), "")
    };
    graph(&words.split_whitespace().map(node).collect::<String>())
}

/// Nodes `n0`, `n1` and so on, each reading some of the `reach` before it. Costs are whole.
fn random_graph(seed: u64, nodes: usize, reach: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let node = |index: usize| {
        let count = if index == 0 { 0 } else { random.usize(0..4) };
        let inputs: Vec<_> = (0..count)
            .map(|_| format!("n{}", random.usize(index.saturating_sub(reach)..index)))
            .collect();
        let text = node(&format!("n{index}"), &inputs, &format!("cost_us: {}", random.u32(1..40)))
            .replace("[64]", &format!("[{}]", 64 * random.u32(1..5)));
        if random.u32(0..8) == 0 { text.replace("Gpu", "Cpu") } else { text }
    };
    graph(&(0..nodes).map(node).collect::<String>())
}

/// A chain of nodes with [`AWKWARD_NAMES`], in a graph whose name and parameters are worse.
fn awkward_plan() -> Plan {
    let params = r#"params: {"<k>\n": "</script>\u{1b}\u{0}"}"#;
    let node = |(index, name): (usize, &&str)| {
        node(name, &AWKWARD_NAMES[index.saturating_sub(1)..index], params)
    };
    let nodes: String = AWKWARD_NAMES.iter().enumerate().map(node).collect();
    let text = graph(&nodes).replacen("\"g\"", r#""</title>\"\u{202e}\u{ffff}""#, 1);
    compile(&text.replace("my.op", "my.<op>"), Policy::Dfs)
}
