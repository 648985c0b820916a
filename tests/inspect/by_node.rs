//! The snapshot by node.

use std::collections::BTreeMap;

use streamplan::{Plan, Policy};

use crate::{CONDITIONAL, compile, diff::renumbered, graph, random_graph, sketch};

fn by_node(plan: &Plan) -> String {
    plan.snapshot().by_node(true).to_string()
}

fn names(snapshot: &str) -> Vec<&str> {
    let unindented = snapshot.lines().filter(|line| !line.starts_with(' '));
    unindented.filter_map(|line| Some(line.split_once(" = ")?.0)).collect()
}

#[test]
fn each_step_says_what_it_follows_and_waits_for() {
    assert_eq!(
        by_node(&compile(&sketch("a b:a c:a d:b,c"), Policy::Dfs)),
        "plan g
a = my.op() -> F32[64]
  starts a stream
b = my.op(a) -> F32[64]
  follows a
c = my.op(a) -> F32[64]
  starts a stream; waits for a
d = my.op(b, c) -> F32[64]
  follows b; waits for c
"
    );
}

#[test]
fn the_order_is_the_graphs_under_any_schedule() {
    let mut reordered = 0;
    for seed in 0..8 {
        let text = random_graph(seed, 40, 12);
        let (plan, single) = (compile(&text, Policy::Auto), compile(&text, Policy::Single));
        let snapshot = by_node(&plan);
        let nodes: Vec<_> = names(&snapshot).into_iter().filter(|it| !it.contains('.')).collect();
        assert_eq!(nodes, (0..40).map(|at| format!("n{at}")).collect::<Vec<_>>());
        assert_eq!(names(&snapshot), names(&by_node(&single)), "with the copies");
        assert_eq!(snapshot, by_node(&renumbered(&plan)));
        reordered +=
            usize::from(!plan.steps().map(|it| it.name()).eq(single.steps().map(|it| it.name())));
    }
    assert!(reordered > 0);
}

#[test]
fn nodes_without_outputs_keep_a_place_of_their_own() {
    let snapshot = |cost| {
        let node = |at| {
            let cost = if at == 10 { cost } else { 5 };
            format!(r#"(name: "n{at}", op: "my.op", backend: Gpu, cost_us: {cost}),"#)
        };
        by_node(&compile(&graph(&(8..12).map(node).collect::<String>()), Policy::Auto))
    };
    for cost in [1, 500] {
        assert_eq!(names(&snapshot(cost)), ["n8", "n9", "n10", "n11"]);
    }
}

/// What each step follows on its stream, and waits for.
fn neighbours(plan: &Plan) -> BTreeMap<&str, (Option<&str>, Vec<&str>)> {
    let mut latest = BTreeMap::new();
    let mut all = BTreeMap::new();
    for step in plan.steps() {
        let previous = step.stream().and_then(|stream| latest.insert(stream, step.name()));
        let mut waits: Vec<_> = step.waits().map(|it| it.name()).collect();
        waits.sort_unstable();
        all.insert(step.name(), (previous, waits));
    }
    all
}

#[test]
fn a_new_cost_changes_one_line_for_each_step_that_moved() {
    let mut all_moved = 0;
    for seed in 0..8 {
        let text = random_graph(seed, 60, 12);
        let edited = text.replacen("cost_us: 2", "cost_us: 9", 1);
        let [old, new] = [text, edited].map(|it| compile(&it, Policy::Auto));
        let (was, is) = (neighbours(&old), neighbours(&new));
        let moved = was.iter().filter(|(name, before)| is[*name] != **before).count();
        let [old, new] = [&old, &new].map(by_node);
        assert_eq!(old.lines().zip(new.lines()).filter(|(a, b)| a != b).count(), moved);
        all_moved += moved;
    }
    assert!(all_moved > 0);
}

#[test]
fn conditions_priorities_and_pins_show_in_every_form() {
    let plan = compile(CONDITIONAL, Policy::Dfs);
    let says = |text: &str, all: &[&str]| {
        all.iter().for_each(|words| assert!(text.contains(words), "{words} is not in\n{text}"));
    };
    let listed = [
        "back = neg(sum) -> F32[4]; when full",
        "; otherwise x",
        "; priority 2",
        "; pinned to stream 0",
    ];
    says(&plan.listing().to_string(), &listed);
    says(&by_node(&plan), &listed);
    says(
        &plan.explain("back").unwrap(),
        &["only while `full", "`back` equals `x", "priority is 2"],
    );
    says(&plan.explain("most").unwrap(), &["pinned there"]);
    for picture in [plan.to_dot(), plan.to_svg().unwrap()] {
        says(
            &picture,
            &["neg when full", "priority 2", "pinned", "otherwise", "next state", "view"],
        );
    }
    for (old, new, change) in [
        (r#", otherwise: ["x"]"#, "", "back: otherwise x"),
        (r#", when: "full", otherwise: ["x"]"#, "", "back: when full"),
        ("priority: 2", "priority: 3", "back: priority 2 -> 3"),
        (", stream: 0", "", "most: pinned stream 0 -> none"),
    ] {
        says(
            &plan.diff(&compile(&CONDITIONAL.replace(old, new), Policy::Dfs)).to_string(),
            &[change],
        );
    }
}

#[test]
fn every_form_copes_with_idle_streams() {
    let on = |stream| compile(&graph(&crate::node("a", &[""; 0], stream)), Policy::Auto);
    let plan = on("stream: 3");
    assert!(plan.listing().to_string().contains("stream 3\n  a = "));
    assert!(by_node(&plan).ends_with("; pinned to stream 3\n  starts a stream\n"));
    assert!(plan.explain("a").unwrap().contains("Stream 3, of 4 in all"));
    assert!(plan.to_html().unwrap().contains("s3 · pinned"));
    assert!(plan.diff(&on("stream: 1")).to_string().contains("a: pinned stream 3 -> 1"));
}
