//! No command writes over its own input or another of its results, however the paths are spelt.

use std::fs;

use crate::{
    assert_says,
    mistakes::{RUN, TENSORS, project},
};

#[test]
fn every_file_of_a_graph_is_an_input() {
    let project = project();
    project.write("lib.ron", "(blocks: [])");
    let constant = r#"constants: [(name: "c", file: "y.000000.npy")]"#;
    project.write("c.ron", &format!(r#"(imports: ["lib.ron"], {constant}, nodes: [])"#));
    project.run(&format!("{RUN} --profile costs.ron"), 0);
    for file in ["c.ron", "lib.ron", "y.000000.npy"] {
        let before = fs::read(project.path(file)).unwrap();
        for command in ["compile c.ron -o", "run c.ron --trace", "rehearse c.ron --trace"] {
            assert_says(project.run(&format!("{command} {file}"), 1).err, "would replace");
        }
        assert_eq!(fs::read(project.path(file)).unwrap(), before);
    }
    let refused = project.run("compile t.ron --profile costs.ron -o costs.ron", 1);
    assert_says(refused.err, "would replace costs.ron");
}

#[test]
fn an_output_does_not_replace_an_input() {
    let project = project();
    for out in [".", "absent/.."] {
        assert_says(project.run(&format!("{RUN} --out {out}"), 1).err, "--out would replace");
    }
    assert!(!project.path("absent").exists());
    // The input has the name of an iteration that the first run does not reach.
    fs::rename(project.path("y.000000.npy"), project.path("y.000002.npy")).unwrap();
    let run = "run t.ron --device cpu --input x=y.000002.npy --out . --iterations";
    project.run(&format!("{run} 2"), 0);
    assert_says(project.run(&format!("{run} 3"), 1).err, "--out would replace");
}

#[test]
fn two_results_do_not_share_a_file() {
    let project = project();
    for (flags, words) in [
        ("--trace a --profile ./a", "--profile and --trace would both write"),
        ("--out o --trace o/y.000000.npy", "--out and --trace would both write"),
        ("--out o --shard 0/2 --trace a --profile o/../a", "would both write"),
        ("--out o/p --trace o", "o is a folder"),
    ] {
        assert_says(project.run(&format!("{RUN} {flags}"), 1).err, words);
        assert!(!project.path("a").exists() && !project.path("o").exists());
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed() {
    let project = project();
    let link = |target, name| std::os::unix::fs::symlink(target, project.path(name)).unwrap();
    link(".", "here");
    link("t.ron", "alias");
    link("later.json", "dangling");
    for folder in ["o", "p"] {
        fs::create_dir(project.path(folder)).unwrap();
    }
    link("../t.ron", "o/y.000000.npy");
    link("y.000001.npy", "p/y.000000.npy");
    for (flags, words) in [
        ("--trace here/here/t.ron", "would replace"),
        ("--trace alias", "would replace"),
        ("--out here", "would replace"),
        ("--out o", "would replace"),
        ("--out p --iterations 2", "would write two results"),
        ("--trace dangling --profile later.json", "would both write"),
    ] {
        assert_says(project.run(&format!("{RUN} {flags}"), 1).err, words);
    }
    project.run(&format!("{RUN} --trace dangling"), 0);
    assert!(project.path("dangling").is_symlink() && project.path("later.json").is_file());
    project.run(&format!("{RUN} --trace /dev/null --profile /dev/null"), 0);

    fs::hard_link(project.path("t.ron"), project.path("hard")).unwrap();
    project.run(&format!("{RUN} --trace hard"), 0);
    assert_eq!(project.read("t.ron"), TENSORS);
}

#[test]
fn a_dash_never_becomes_a_file() {
    let project = project();
    for flags in ["--out -", "--trace -", "--profile - --shard 0/2", "--preview -"] {
        assert_says(project.run(&format!("{RUN} {flags}"), 1).err, "standard output");
    }
    project.run("rehearse t.ron --trace -", 1);
    assert_eq!(project.run("new -", 0).out, project.read("graph.ron"));
    assert_says(project.run("compile t.ron -o -", 0).out, "Plan(");
    assert!(!project.path("-").exists());
}
