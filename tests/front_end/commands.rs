//! `new`, `compile`, `check` and `ops`, and what all commands share.

use std::{
    fs,
    process::{Command, Stdio},
};

use streamplan::{BuiltinOperator, Plan};
use tempfile::TempDir;

use crate::{SAMPLE, assert_says, edited};

pub struct Project(TempDir);

pub struct Ran {
    pub out: String,
    pub err: String,
}

impl Project {
    pub fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("g.ron", SAMPLE);
        project
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_streamplan"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Ran {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran = Ran { out: text(output.stdout), err: text(output.stderr) };
        assert_eq!(output.status.code(), Some(status), "{line}: {}", ran.err);
        ran
    }
}

#[test]
fn the_plan_and_the_report_never_share_a_stream() {
    let project = Project::new();
    let piped = project.run("compile g.ron --policy dfs", 0);
    assert_eq!(Plan::parse(&piped.out).unwrap().streams(), 2);
    for words in ["streams", "waits", "critical path", "one stream", "without reuse"] {
        assert_says(&piped.err, words);
    }
    let saved = project.run("compile g.ron --policy dfs -o p.ron", 0);
    assert_eq!(
        (project.read("p.ron"), saved.out, saved.err),
        (piped.out, piped.err, String::new())
    );
    project.run("check p.ron", 0);
    project.run("check g.ron", 0);
}

#[test]
fn flags_reach_the_plan() {
    let line = "compile g.ron --policy single --max-streams 9 --max-memory 1MiB --no-fusion";
    let ran = Project::new().run(line, 0);
    for words in ["policy: Single", "max_streams: 9", "max_memory: 1048576", "fusion: false"] {
        assert_says(&ran.out, words);
    }
    assert_eq!(ran.err.matches("warning: ").count(), 1, "{}", ran.err);
}

#[test]
fn bad_usage_exits_with_2() {
    let project = Project::new();
    for flags in ["--policy fast", "--max-streams 0", "--max-memory lots", "--check"] {
        project.run(&format!("compile g.ron {flags}"), 2);
    }
}

#[test]
fn a_failed_compile_loses_nothing() {
    let project = Project::new();
    project.run("compile g.ron -o p.ron", 0);
    let plan = project.read("p.ron");
    assert_says(project.run("compile g.ron -o ./g.ron", 1).err, "would replace ./g.ron");
    assert_eq!(project.read("g.ron"), SAMPLE);
    assert_says(project.run("compile p.ron", 1).err, "is a plan, not a graph");
    project.write("g.ron", &edited(SAMPLE, r#"op: "add""#, r#"op: "ad""#));
    let failed = project.run("compile g.ron -o p.ron", 1);
    assert!(failed.err.starts_with("error: unknown operator `ad`\n"), "{}", failed.err);
    assert_eq!((project.read("p.ron"), failed.out), (plan, String::new()));
}

#[test]
fn a_stale_plan_exits_with_3_and_is_left_alone() {
    let project = Project::new();
    let check = "compile g.ron -o p.ron --check";
    assert_says(project.run(check, 3).err, "does not exist");
    project.run("compile g.ron -o p.ron", 0);
    let checked_out = project.read("p.ron").replace('\n', "\r\n");
    project.write("p.ron", &checked_out);
    project.run(check, 0);
    assert_says(project.run(&format!("{check} --policy single"), 3).err, "--policy");
    project.write("g.ron", &edited(SAMPLE, "max: 8", "max: 9"));
    project.run(check, 3);
    assert_eq!(project.read("p.ron"), checked_out);
    project.write("p.ron", "Plan(");
    project.run(check, 3);
}

#[test]
fn a_profile_replaces_the_costs_that_it_measured() {
    let project = Project::new();
    let costs = r#"[("score", 77.0), ("x.upload", 5.5)]"#;
    project
        .write("costs.ron", &format!(r#"Profile(version: 1, graph: "sample", costs_us: {costs})"#));
    let plan = Plan::parse(&project.run("compile g.ron --profile costs.ron", 0).out).unwrap();
    let costs = ["score", "x.upload", "log"].map(|name| plan.step(name).unwrap().cost_us());
    assert_eq!(costs, [77.0, 5.5, 1.0]);
}

#[test]
fn sort_is_offered_and_works() {
    let project = Project::new();
    project.write(
        "g.ron",
        r#"(nodes: [(name: "b", op: "a.b", backend: Gpu, after: ["a"]), (name: "a", op: "a.b", backend: Gpu)])"#,
    );
    assert_says(project.run("check g.ron", 1).err, "--sort");
    project.run("check g.ron --sort", 0);
}

#[test]
fn flags_that_cannot_apply_get_a_warning() {
    let project = Project::new();
    project.run("compile g.ron -o p.ron", 0);
    assert_says(project.run("check p.ron --policy auto", 0).err, "compiled already");
}

#[test]
fn new_writes_a_clean_graph_and_never_overwrites() {
    let project = Project::new();
    assert_says(project.run("new", 0).out, "`streamplan run graph.ron`");
    assert_eq!(project.run("check graph.ron", 0).err, "");
    assert_says(project.run("new g.ron", 1).err, "exists already");
    assert_eq!(project.read("g.ron"), SAMPLE);
    assert_eq!(fs::read_dir(project.0.path()).unwrap().count(), 2);
}

#[test]
fn ops_lists_the_operators_and_describes_each() {
    let project = Project::new();
    let list = project.run("ops", 0).out;
    let entries = list.lines().filter(|line| !line.starts_with(' '));
    let names: Vec<_> = entries.map(|line| line.split_once('(').unwrap().0).collect();
    assert_eq!(names.len(), BuiltinOperator::all().count());
    assert_says(&list, "\nresize(size, shorter, longer, max_size, filter)\n    Scales pictures");
    for name in names {
        assert!(project.run(&format!("ops {name}"), 0).out.starts_with(&format!("{name}\n")));
    }
    assert_says(project.run("ops resize", 0).out, "cubic");
    assert_says(project.run("ops resise", 1).err, "did you mean `resize`?");
    project.run("ops fused_image", 1);
}

#[test]
fn closed_pipes_are_quiet() {
    let project = Project::new();
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for line in ["compile g.ron -o p.ron", "inspect g.ron --format json", "check g.ron", "ops"] {
        let output = project.command(line).stdout(closed()).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]), "{line}");
    }
    let status = project.command("check absent.ron").stderr(closed()).status().unwrap();
    assert_eq!(status.code(), Some(1));
}

#[test]
fn rust_log_adds_the_decisions_of_each_pass() {
    let project = Project::new();
    let messages = |filter: &str| {
        let output = project.command("compile g.ron -o p.ron").env("RUST_LOG", filter).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    assert_eq!(messages("other_crate=trace"), messages(""));
    assert!(!messages("").contains("[streamplan"));
    assert_says(messages("debug"), "[streamplan::compile] after copies: ");
    assert!(!messages("debug").contains("is copied"));
    assert_says(messages("streamplan::compile::copies=trace"), "`x` is copied to pinned memory");
}
