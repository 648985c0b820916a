//! Plans survive being written and read.

use std::fs;

use streamplan::{CompileOptions, Document, ErrorKind, Graph, Memory, Plan, Policy, Value};

use crate::{SAMPLE, compile, edited, in_repository};

#[track_caller]
fn round_trip(plan: &Plan) -> Plan {
    let read = Plan::parse(&plan.to_ron()).unwrap();
    assert_eq!(read.to_ron(), plan.to_ron());
    read
}

#[test]
fn shipped_plans_round_trip_and_compile_the_same_twice() {
    for name in ["validation", "imagenet", "multicrop"] {
        for fusion in [true, false] {
            let options = CompileOptions::new().fusion(fusion).max_streams(3).max_memory(1 << 40);
            let path = in_repository(&format!("plans/{name}.ron"));
            let [plan, again] =
                [(); 2].map(|()| Graph::load(&path).unwrap().compile(&options).unwrap());
            assert_eq!(plan.to_ron(), again.to_ron());
            assert_eq!(round_trip(&plan).source(), Some("images"));
        }
    }
}

#[test]
fn version_1_files_still_open() {
    let plan = Plan::load(in_repository("tests/front_end/version1/plan.ron")).unwrap();
    assert_eq!((plan.name(), plan.policy(), plan.streams()), ("sample", Policy::Dfs, 2));
    assert_eq!(plan.dims().collect::<Vec<_>>(), [("rows", 8)]);
    assert_eq!(plan.step("score").unwrap().scratch().unwrap().bytes(), 100);
    let bias = [1.0, 2.0, 3.0, 4.0_f32].map(f32::to_le_bytes).concat();
    assert_eq!(plan.tensor("bias").unwrap().constant(), Some(&bias[..]));
    let outputs: Vec<_> = plan.outputs().map(|(name, tensor)| (name, tensor.memory())).collect();
    assert_eq!(outputs, [("scores", Memory::Device), ("noisy", Memory::Pinned)]);
    for step in compile(SAMPLE).steps() {
        assert_eq!(plan.step(step.name()).unwrap().stream(), step.stream(), "{step:?}");
    }
}

#[test]
fn names_and_parameters_keep_every_character() {
    let names = ["节点", "नमस्ते", "a \"b\" #", "\"#", "back\\slash", "<b>&", "// no", "🙂", " "];
    for name in names {
        let plan = round_trip(&compile(&format!(
            r#"(name: {name:?}, dims: [(name: {name:?}, max: 2)], nodes: [
                (name: {name:?}, op: "a.b", backend: Gpu, params: {{{name:?}: {name:?}}},
                 outputs: [(name: {name:?}, dtype: U8, shape: [{name:?}])]),
            ], outputs: [{name:?}])"#
        )));
        let step = plan.step(name).unwrap();
        assert_eq!(step.params().collect::<Vec<_>>(), [(name, &Value::from(name))]);
        assert_eq!(plan.outputs().next().unwrap().1.shape()[0].name(), Some(name));
    }
}

#[test]
fn parameters_keep_their_values() {
    let plan = compile(
        r#"(nodes: [(name: "a", op: "a.b", backend: Cpu, cost_us: 0.1, params: (
            r: 1, b: -9223372036854775808, br: 0.1, inf: 1e300, Some: 4.0, true: false,
            text: "two\r\nlines", pair: (1, 2), nested: (deep: [[], {}, (x: 1e-7)]),
        )), (name: "b", op: "a.b", backend: Cpu, params: ()), (name: "c", op: "a.b", backend: Cpu, params: ( ))])"#,
    );
    let read = round_trip(&plan);
    let params: Vec<_> = read.step("a").unwrap().params().collect();
    assert_eq!(params, plan.step("a").unwrap().params().collect::<Vec<_>>());
    assert_eq!(params.len(), 9);
    assert!(params.contains(&("br", &Value::Float(0.1))));
    assert!(params.contains(&("Some", &Value::Float(4.0))));
    assert!(params.contains(&("pair", &Value::from([1, 2]))));
}

#[test]
fn a_newer_plan_says_so() {
    let newer = edited(&compile(SAMPLE).to_ron(), "version: 1,", "version: 2, novelty: [1],");
    assert_eq!(Plan::parse(&newer).unwrap_err().kind(), ErrorKind::Version);
}

#[test]
fn a_file_is_known_by_its_content() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let plan = compile(SAMPLE);
    plan.save(&path).unwrap();
    let saved = fs::read_to_string(&path).unwrap();
    let cases = [
        (saved.clone(), true),
        (format!("\u{feff}// Graph(\n{saved}"), true),
        (edited(&saved, "Plan(", "("), true),
        (format!("/* Plan( */{SAMPLE}"), false),
        (edited(SAMPLE, "Graph(", "("), false),
    ];
    for (text, is_plan) in cases {
        fs::write(&path, text).unwrap();
        let document = Document::load(&path).unwrap();
        assert_eq!(matches!(document, Document::Plan(_)), is_plan);
        assert_eq!(document.into_plan(&crate::stable()).unwrap().to_ron(), saved);
    }
}

#[test]
fn policies_are_named_as_on_the_command_line() {
    for name in ["single", "per-backend", "dfs", "minimal", "auto"] {
        assert_eq!(name.parse::<Policy>().unwrap().to_string(), name);
    }
    crate::assert_says("per_backend".parse::<Policy>().unwrap_err(), "did you mean `per-backend`?");
}

#[test]
fn the_examples_in_the_docs_load() {
    let example = |page: &str| {
        let text = fs::read_to_string(in_repository(page)).unwrap();
        text.split("```").nth(1).unwrap().strip_prefix("ron").unwrap().to_owned()
    };
    assert_eq!(compile(&example("docs/graph-format.md")).outputs().len(), 2);
    assert_eq!(Plan::parse(&example("docs/plan-format.md")).unwrap().steps().len(), 3);
}

#[test]
fn an_error_of_our_own_says_its_cause_once() {
    let error = Plan::load("absent.ron").unwrap_err();
    assert_eq!(error.to_string(), "cannot read absent.ron: No such file or directory (os error 2)");
    assert_eq!(format!("{error:#}"), error.to_string());
    assert!(std::error::Error::source(&error).is_none());
}
