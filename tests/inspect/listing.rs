//! The listing, and a snapshot of each plan that ships.

use std::{collections::BTreeSet, fs};

use streamplan::{Plan, Policy};

use crate::{awkward_plan, compile, diff::renumbered, random_graph, repository, shipped, sketch};

#[test]
fn shipped_plans() {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(repository("snapshots/plans"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    let files = fs::read_dir(repository("plans")).unwrap().map(|entry| entry.unwrap().path());
    let graphs: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|it| it == "ron")).collect();
    assert!(graphs.len() >= 4);
    for path in graphs {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let plan = shipped(name);
        insta::assert_snapshot!(name, format!("{}\n{}", plan.listing(), plan.report()));
    }
}

#[test]
fn options_leave_out_offsets_and_costs() {
    let plan = compile(&sketch("a b:a c:a d:b,c"), Policy::Dfs);
    let full = plan.listing().to_string();
    assert!(
        full.contains("  a = my.op() -> F32[64] @device+") && full.contains("; 1.0 us\n"),
        "{full}"
    );
    let no_offsets = plan.listing().offsets(false).to_string();
    assert!(
        no_offsets.contains("  a = my.op() -> F32[64]; 1.0 us\n") && !no_offsets.contains("arena")
    );
    assert_eq!(
        plan.listing().offsets(false).costs(false).to_string(),
        "plan g
stream 0
  a = my.op() -> F32[64]
  b = my.op(a) -> F32[64]
  wait c
  d = my.op(b, c) -> F32[64]
stream 1
  wait a
  c = my.op(a) -> F32[64]
"
    );
}

/// The lines that only one of the two snapshots has. Those that both have must keep their order.
fn changed_lines(old: &Plan, new: &Plan) -> Vec<String> {
    let [old, new] = [old, new].map(|plan| plan.snapshot().to_string());
    let [old_set, new_set] = [&old, &new].map(|text| text.lines().collect::<BTreeSet<_>>());
    let is_shared =
        |line: &&str| old_set.contains(line) && new_set.contains(line) && !line.contains("wait");
    assert!(old.lines().filter(is_shared).eq(new.lines().filter(is_shared)));
    old_set.symmetric_difference(&new_set).map(|line| line.trim().to_owned()).collect()
}

#[test]
fn a_small_change_makes_a_small_diff() {
    let branches: String = (0..30).map(|at| format!("b{at}:a c{at}:b{at} ")).collect();
    let plan = |words: String| compile(&sketch(&words), Policy::Dfs);
    let old = plan(format!("a {branches}"));

    let longer =
        plan(format!("a {}", branches.replace("c3:b3", "a_long_new_name:b3 c3:a_long_new_name")));
    assert_eq!(
        changed_lines(&old, &longer),
        [
            "a_long_new_name = my.op(b3) -> F32[64]",
            "c3 = my.op(a_long_new_name) -> F32[64]",
            "c3 = my.op(b3) -> F32[64]"
        ]
    );

    // This renumbers 28 streams, and moves every later step and offset.
    let wider = plan(format!("a {}", branches.replace("b2:a", "new:a b2:a")));
    assert_ne!(old.step("b29").unwrap().stream(), wider.step("b29").unwrap().stream());
    assert_eq!(changed_lines(&old, &wider), ["new = my.op(a) -> F32[64]", "stream of new"]);
}

#[test]
fn a_snapshot_survives_saving_and_renumbering() {
    let plan = compile(&random_graph(3, 60, 10), Policy::Dfs);
    let other = renumbered(&plan);
    assert_ne!(plan.listing().to_string(), other.listing().to_string());
    assert_eq!(plan.snapshot().to_string(), other.snapshot().to_string());
}

#[test]
fn fusion_shows() {
    let plan = shipped("imagenet");
    let listing = plan.snapshot().to_string();
    assert!(listing.contains("    | flipped: flip(probability: 0.5)\n"), "{listing}");
    assert!(plan.to_json().contains(r#""fused":["cropped","flipped"]"#));
    assert!(plan.to_svg().unwrap().contains("3 nodes fused"));
}

#[test]
fn awkward_names_are_quoted_and_keep_to_their_line() {
    let plan = awkward_plan();
    let listing = plan.listing().to_string();
    assert_eq!(listing.lines().count(), 3 + plan.steps().len(), "{listing}");
    assert!(
        !listing
            .contains(|letter: char| letter != '\n' && letter.is_control() || letter == '\u{202e}')
    );
    for start in
        ["  \"wait a\" = ", "  畳み込み = ", r#"  "a \"b\" 'c'" = "#, r#"  "back\\slash\\N\\" = "#]
    {
        assert!(listing.lines().any(|line| line.starts_with(start)), "{start} in {listing}");
    }
    let json: serde_json::Value = serde_json::from_str(&plan.to_json()).unwrap();
    assert!(plan.steps().all(|step| json["steps"][step.index()]["name"] == step.name()));
}

#[test]
fn the_report_names_the_peak_and_what_is_live_then() {
    let peak = |text: &str| {
        let report = compile(text, Policy::Single).report().to_string();
        report.lines().last().unwrap().to_owned()
    };
    let diamond = sketch("a b:a c:a d:b,c");
    assert_eq!(peak(&diamond), "peak     768 B live in device at 2.0 us: a, b, c");
    let instant = diamond.replace("keep: true", "keep: true, cost_us: 0");
    assert_eq!(peak(&instant), "peak     768 B live in device at 0.0 us: a, b, c");
    // What is overwritten in place is not counted twice.
    let in_place = r#"(inputs: [(name: "x", dtype: F32, shape: [64], device: Gpu)], nodes: [
        (name: "a", op: "softmax", backend: Gpu, inputs: ["x"]),
        (name: "b", op: "softmax", backend: Gpu, inputs: ["a"]),
        (name: "c", op: "softmax", backend: Gpu, inputs: ["b"])], outputs: ["c"])"#;
    assert_eq!(peak(in_place), "peak     256 B live in device at 0.0 us: a");
}
