//! What the scheduler makes of priorities and pinned streams.

use streamplan::{CompileOptions, Graph, Plan, PlanStep, Policy};

use crate::{POLICIES, mix::live};

const CAMERA: &str = r#"(backend: Gpu, inputs: [(name: "frame", dtype: F32, shape: [64])], nodes: [
    (name: "shrink", op: "softmax", inputs: ["frame"]),
    (name: "detect", op: "softmax", inputs: ["shrink"], cost_us: 20000, priority: -1),
    (name: "draw", op: "neg", inputs: ["detect"]),
    (name: "left", op: "softmax", inputs: ["frame"], cost_us: 100),
    (name: "right", op: "softmax", inputs: ["frame"], cost_us: 100),
    (name: "track", op: "add", inputs: ["left", "right"], priority: 1),
    (name: "log", op: "my.log", backend: Cpu, inputs: ["track"]),
], outputs: [(name: "draw", device: Cpu), (name: "track", device: Cpu)])"#;

fn compile(text: &str, options: CompileOptions) -> streamplan::Result<Plan> {
    Graph::parse(text).unwrap().compile(&options)
}

/// The steps that each step directly follows.
fn edges(plan: &Plan) -> Vec<(PlanStep<'_>, PlanStep<'_>)> {
    let mut edges = Vec::new();
    for step in plan.steps() {
        let earlier = plan.steps().take(step.index());
        let on_stream = earlier.filter(|it| it.stream().is_some() && it.stream() == step.stream());
        edges.extend(step.waits().chain(on_stream.last()).map(|first| (first, step)));
    }
    edges
}

#[test]
fn priorities_spread_to_what_a_node_needs_and_auto_keeps_them_apart() {
    let plan = compile(CAMERA, CompileOptions::new()).unwrap();
    let step = |name| plan.step(name).unwrap();
    let priorities = ["frame.upload", "left", "track.download", "log", "shrink", "draw.download"];
    assert_eq!(priorities.map(|name| step(name).priority()), [1, 1, 1, 0, -1, -1]);
    for (first, second) in edges(&plan) {
        let shares_stream = first.stream().is_some() && first.stream() == second.stream();
        assert!(!shares_stream || first.priority() == second.priority(), "{}", plan.listing());
    }
    // The slow branch leaves time to run these in turn, but the urgent output does not.
    assert_ne!(step("left").stream(), step("right").stream());
}

#[test]
fn no_step_follows_a_less_urgent_one_without_a_cap_on_memory() {
    let capped =
        POLICIES.map(|it| compile(CAMERA, CompileOptions::new().policy(it).max_streams(1)));
    let random = (0..150).filter_map(live::case).map(|(_, plan)| plan);
    for plan in random.chain(capped.map(Result::unwrap)) {
        let keeps_order = edges(&plan).iter().all(|(a, b)| a.priority() >= b.priority());
        assert!(keeps_order || plan.to_ron().contains("max_memory"), "{}", plan.listing());
    }
}

#[test]
fn a_pinned_node_has_its_stream_under_every_policy() {
    let text = CAMERA.replace("cost_us: 20000", "stream: 5").replace("cost_us: 100", "stream: 0");
    for policy in POLICIES {
        let plan = compile(&text, CompileOptions::new().policy(policy)).unwrap();
        let plan = Plan::parse(&plan.to_ron()).unwrap();
        let stream = |name| plan.step(name).unwrap().stream().unwrap();
        assert_eq!(["detect", "left", "right"].map(stream), [5, 0, 0], "{policy}");
        assert!(
            plan.step("detect").unwrap().is_pinned() && !plan.step("draw").unwrap().is_pinned()
        );
        match policy {
            Policy::Single => assert_eq!(stream("draw"), 0),
            Policy::Auto | Policy::Minimal => assert_eq!(stream("draw"), 5),
            _ => {}
        }
    }
    let error = compile(&text, CompileOptions::new().max_streams(4)).unwrap_err();
    assert_eq!(error.to_string(), "node `detect` is pinned to a stream past the cap of 4");
}
