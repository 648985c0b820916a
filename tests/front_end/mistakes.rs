//! The slips of a first day with the command, and what it says to each.

use crate::{assert_says, commands::Project};

pub const TENSORS: &str = r#"(inputs: [(name: "x", dtype: F32, shape: [2, 3])],
    nodes: [(name: "y", op: "neg", backend: Cpu, inputs: ["x"])], outputs: ["y"])"#;
pub const RUN: &str = "run t.ron --device cpu --input x=y.000000.npy";

/// Has `t.ron`, and an input for it.
pub fn project() -> Project {
    let project = Project::new();
    project.write("t.ron", TENSORS);
    project.run("new", 0);
    project.run("run graph.ron --device cpu --out .", 0);
    project
}

#[test]
fn a_run_never_replaces_what_it_reads() {
    let project = project();
    for flag in ["--trace", "--profile", "--preview"] {
        for file in ["./t.ron", "y.000000.npy"] {
            assert_says(project.run(&format!("{RUN} {flag} {file}"), 1).err, "would replace");
        }
    }
    assert_says(project.run("rehearse t.ron --trace t.ron", 1).err, "would replace");
    assert_eq!(project.read("t.ron"), TENSORS);
    project.run(RUN, 0);

    let pictures = r#"(nodes: [(name: "i", op: "read_images", backend: Cpu, params: (batch: 1))],
        outputs: ["i.labels"])"#;
    project.write("p.ron", pictures);
    project.write("one.png", "");
    let ran = project.run("run p.ron --device cpu --input i=. --checkpoint p.ron", 1);
    assert_says(ran.err, "--checkpoint would replace p.ron");
    assert_eq!(project.read("p.ron"), pictures);
}

#[test]
fn a_file_that_has_no_place_is_refused_before_the_run() {
    let project = project();
    let refused = project.run(&format!("{RUN} --trace absent/t.json"), 1).err;
    assert_eq!(refused, "error: cannot write absent/t.json: there is no folder absent\n");
    assert_says(project.run(&format!("{RUN} --profile ."), 1).err, "is a folder");
    project.run(&format!("{RUN} --out fresh --trace fresh/t.json"), 0);
}

#[test]
fn flags_for_pictures_are_not_ignored_without_a_source() {
    let project = project();
    for flags in ["--resume s", "--checkpoint s", "--skip-broken", "--last-batch pad"] {
        assert_says(project.run(&format!("{RUN} {flags}"), 1).err, "needs a plan with a source");
    }
    project.run(&format!("{RUN} --shard 1/2"), 0);
}

#[test]
fn a_failed_run_says_what_to_do() {
    let project = project();
    for (line, status, words) in [
        ("run t.ron", 1, "give `--input x=FILE.npy`"),
        ("run t.ron --input X=y.000000.npy", 1, "did you mean `x`?"),
        ("run t.ron --input x=a.npy --input x=b.npy", 1, "`x` is given twice"),
        ("run t.ron --input x=", 2, "expected NAME=PATH"),
        ("run t.ron --in-flight 65", 2, "1..=64"),
        ("rehearse t.ron --cost-scale nan", 2, "a finite number"),
        ("run g.ron", 1, "`streamplan rehearse` runs the plan without them"),
    ] {
        assert_says(project.run(&format!("{line} --device cpu"), status).err, words);
    }
}

#[test]
fn a_graph_without_a_name_goes_by_its_file() {
    let project = project();
    assert_says(project.run(RUN, 0).err, "running t.ron on");
    assert_says(project.run("rehearse t.ron --device cpu", 0).out, "iterations of t.ron on");
}

#[test]
fn slips_in_a_graph_get_the_help_that_fits() {
    let project = Project::new();
    for (graph, words) in [
        (
            r#"(nodes: [(name: "images", op: "read_images", backend: Cpu, params: (batch: 1))],
                outputs: ["labels"])"#,
            "did you mean `images.labels`?",
        ),
        (
            r#"(nodes: [(name: "y", op: "my.f", backend: Cpu)], outputs: ["y"])"#,
            "declare its `outputs`",
        ),
        (
            r#"(inputs: [(name: "x", dtype: F32, shape: (2, 3))], nodes: [])"#,
            "a list is written with `[` and `]`",
        ),
    ] {
        project.write("g.ron", graph);
        assert_says(project.run("check g.ron", 1).err, words);
    }
}
