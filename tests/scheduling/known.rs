//! Results that were worked out elsewhere: DALI's own cases, and the reference graphs.

use std::path::Path;

use streamplan::Policy::{self, Auto, Dfs, Minimal, PerBackend, Single};

use crate::{compile, graphs, options, reference};

/// The topologies of DALI's stream assignment tests, and the streams that they expect. `c<ab` is a
/// node after `a` and `b`; it is a `Gpu` node unless it has a prefix.
const DALI_CASES: [(Policy, &str, &str); 12] = [
    (Single, "Cpu:a", "-"),
    (Single, "Cpu:a Mixed:b<a c<b", "-00"),
    (PerBackend, "Cpu:a", "-"),
    (PerBackend, "Cpu:a Mixed:b<a Mixed:c<a", "-00"),
    (PerBackend, "Cpu:a b<a Mixed:c<a", "-10"),
    (Dfs, "a b<a c<b d<a Cpu:e<d Mixed:f<e g<cf", "0001-10"),
    (Dfs, "a Cpu:b<a c<b d<bc e<a f<de g<f i Cpu:j<i h<fgj k", "0-0010002-3"),
    (Dfs, "a b c<ab d<ab e<cd f<cd", "010101"),
    (Dfs, "a b<a c d", "0012"),
    (Dfs, "a b d<ab e<ab f<ab c<ab g<c", "0130123"),
    (Dfs, "a b<a c<a d<bc e<d f<d g<ef h i<h j<h k<ij l<k m<k n<lm", "00100102232232"),
    (Dfs, "a b c<ab d<c e<c f<b", "010012"),
];

#[test]
fn dali_cases_get_dalis_streams() {
    for (policy, nodes, expected) in DALI_CASES {
        let text = graphs::file(nodes.split(' ').map(|node| {
            let (backend, node) = node.split_once(':').unwrap_or(("Gpu", node));
            let (name, after) = node.split_once('<').unwrap_or((node, ""));
            let after: Vec<String> = after.chars().map(String::from).collect();
            format!("(name: {name:?}, op: \"ext.op\", backend: {backend}, after: {after:?})")
        }));
        let plan = compile(&text, &options(policy));
        let mut steps: Vec<_> = plan.steps().collect();
        steps.sort_by_key(|step| step.name());
        let show = |stream: Option<usize>| stream.map_or("-".to_owned(), |it| it.to_string());
        let streams: String = steps.iter().map(|step| show(step.stream())).collect();
        assert_eq!(streams, expected, "{nodes}");
    }
}

/// The graphs that compile quickly without optimization. The benchmark has them all.
fn small_rows(nodes: f64) -> Vec<reference::Row> {
    let mut rows = reference::rows(Path::new(reference::FOLDER));
    rows.retain(|row| row.get("nodes").unwrap() < nodes);
    assert!(rows.len() >= 15, "only {} graphs are small enough", rows.len());
    rows
}

/// These graphs have host nodes, and so a reference for their streams alone.
fn has_only_streams(row: &reference::Row) -> bool {
    row.name.starts_with("dali_")
}

#[test]
fn dfs_and_minimal_meet_the_reference() {
    let folder = Path::new(reference::FOLDER);
    for row in small_rows(500.0) {
        let (dfs, minimal) = (row.compile(folder, Dfs), row.compile(folder, Minimal));
        for (value, column) in [
            (dfs.streams, "dali_streams"),
            (dfs.waits, "dali_waits_pruned"),
            (minimal.streams, "min_streams"),
            (minimal.waits, "min_waits"),
            (minimal.bytes, "floor_bytes"),
        ] {
            let is_known = column.ends_with("streams") || !has_only_streams(&row);
            assert_eq!(row.get(column), is_known.then_some(value), "{} {column}", row.name);
        }
    }
}

#[test]
fn auto_is_as_fast_as_heft_with_fewer_waits() {
    let (mut waits, mut heft_waits) = (0.0, 0.0);
    for row in small_rows(260.0).into_iter().filter(|row| !has_only_streams(row)) {
        let heft = row.get("heft8_us").unwrap();
        let auto = row.compile(Path::new(reference::FOLDER), Auto);
        assert!(auto.time_us <= 1.03 * heft, "{} takes {}", row.name, auto.time_us);
        waits += auto.waits;
        heft_waits += row.get("heft8_waits").unwrap();
    }
    assert!(waits > 0.0 && waits <= 0.65 * heft_waits, "{waits} against {heft_waits}");
}
