//! What a graph is refused for, its plan is refused for.

use streamplan::{CompileOptions, ErrorKind, Graph, Plan, Policy};

use crate::{assert_says, compile, edited};

const TENSORS: &str = r#"(dims: [(name: "n", max: 8)],
    inputs: [(name: "x", dtype: F32, shape: ["n"]), (name: "p", dtype: U8, shape: [2, 9, 9, 3]),
             (name: "gain", dtype: F32, shape: [2])],
    nodes: [
        (name: "a", op: "relu", backend: Cpu, inputs: ["x"]),
        (name: "b", op: "clamp", backend: Cpu, inputs: ["a"], params: (min: 0)),
        (name: "c", op: "sum", backend: Cpu, inputs: ["b"]),
        (name: "d", op: "solarize", backend: Cpu, inputs: ["p"], params: (threshold: 9)),
        (name: "e", op: "concat", backend: Cpu, inputs: ["gain", "gain"]),
    ],
    outputs: ["c", "d", "e"])"#;

#[test]
fn the_same_edit_gets_the_same_refusal() {
    let plan = compile(TENSORS).to_ron();
    let many = format!("inputs: [{}]", r#""x", "#.repeat(3));
    for (old, new, words) in [
        (r#"inputs: ["x"]"#, &*many, "`relu` takes 1 input, not 3"),
        (r#"inputs: ["b"]"#, r#"inputs: ["b", "x"]"#, "`sum` takes 1 input, not 2"),
        (r#"inputs: ["p"]"#, r#"inputs: ["p", "gain"]"#, "`solarize` takes 1 input, not 2"),
        ("(min: 0)", "(min: 0, most: 1)", "unknown parameter `most`"),
        ("(min: 0)", "(min: 0, max: -1)", "`min` must not be greater than `max`"),
        ("(min: 0)", "(min: 0, salt: 1)", "`salt`"),
        ("threshold: 9", "threshold: 900", "`threshold` must be a number from 0 to 256"),
        (r#"op: "sum", backend: Cpu"#, r#"op: "sum", backend: Mixed"#, "does not run"),
        ("max: 8", "max: 0", "`max` must be from 1 to"),
        (r#"dims: ["#, r#"dims: [(name: "<=2", max: 2),"#, "cannot start with `<=`"),
    ] {
        assert_says(Graph::parse(&edited(TENSORS, old, new)).unwrap_err(), words);
        let error = Plan::parse(&edited(&plan, old, new)).expect_err(new);
        assert_eq!(error.kind(), ErrorKind::Plan);
        assert_says(error, words);
    }
}

#[test]
fn a_fused_step_has_no_input_that_its_stages_do_not_name() {
    let graph = Graph::parse(
        r#"(inputs: [(name: "p", dtype: U8, shape: [2, 9, 9, 3]), (name: "at", dtype: F32, shape: [2])],
        nodes: [(name: "a", op: "flip", backend: Cpu, inputs: ["p"]),
                (name: "b", op: "solarize", backend: Cpu, inputs: ["a"], params: (threshold: "at"))],
        outputs: ["b"])"#,
    );
    let plan = graph.unwrap().compile(&CompileOptions::new()).unwrap();
    let error = Plan::parse(&edited(&plan.to_ron(), r#"["p", "at"]"#, r#"["p", "at", "at"]"#));
    assert_says(error.unwrap_err(), "`fused_image` takes 1 input, not 2");
}

#[test]
fn a_stored_kernel_matches_its_ptx() {
    let plan = include_str!("../examples/saxpy.plan.ron");
    Plan::parse(plan).unwrap();
    for (old, new, words) in [
        (r#"entry: "saxpy""#, r#"entry: "daxpy""#, "its PTX has no entry `daxpy`"),
        ("F32(2.0), ", "", "`saxpy` takes 5 parameters, but is given 4"),
        ("F32(2.0)", "F64(2.0)", "parameter 4 of `saxpy` takes 4 bytes, but is given 8"),
        (r#"["x.device", "squares"]"#, r#"["squares"]"#, "takes 5 parameters, but is given 4"),
    ] {
        assert_says(Plan::parse(&edited(plan, old, new)).unwrap_err(), words);
    }
}

const PICTURES: &str = r#"(nodes: [
    (name: "images", op: "read_images", backend: Cpu, params: (batch: 4)),
    (name: "mirrored", op: "flip", backend: Gpu, inputs: ["images"], params: (direction: "vertical")),
    (name: "soft", op: "gaussian_blur", backend: Cpu, inputs: ["mirrored"], params: (sigma: 1)),
    (name: "a", op: "crop", backend: Gpu, inputs: ["soft"], params: (left: 7, size: 32, top: 8)),
    (name: "b", op: "random_resized_crop", backend: Gpu, inputs: ["images"], params: (area: [0.5, 1], size: 8)),
    (name: "c", op: "solarize", backend: Gpu, inputs: ["b"], params: (threshold: 9)),
], outputs: ["a", "c"])"#;

/// Edits only the row of a step after the source, and so not the source's `needs`.
fn with_reader_edited(plan: &str, old: &str, new: &str) -> String {
    let is_reader = |line: &&str| line.contains(old) && !line.contains("read_image_regions");
    let row = plan.lines().find(is_reader).expect(old);
    edited(plan, row, &row.replace(old, new))
}

#[test]
fn the_source_decodes_what_its_readers_read() {
    let graph = Graph::parse(PICTURES).unwrap();
    for (policy, fusion) in [(Policy::Auto, true), (Policy::Dfs, false)] {
        let plan = graph.compile(&CompileOptions::new().policy(policy).fusion(fusion)).unwrap();
        let plan = plan.to_ron();
        for (old, new) in [
            ("top: 8", "top: 100"),
            ("vertical", "horizontal"),
            ("sigma: 1", "sigma: 5"),
            ("area: [0.5, 1]", "area: [0.1, 1]"),
        ] {
            let error = Plan::parse(&with_reader_edited(&plan, old, new)).expect_err(new);
            assert_says(error, "the `needs` of step `images` are not what the steps after it read");
        }
        // These leave the windows as the source has them.
        Plan::parse(&with_reader_edited(&plan, "threshold: 9", "threshold: 99")).unwrap();
        Plan::parse(&plan.replace("top: 8", "top: 100")).unwrap();
    }
}

#[test]
fn the_needs_cannot_be_left_out() {
    let plan = compile(PICTURES).to_ron();
    let (start, end) = (plan.find("needs: [").unwrap(), plan.find("), cost_us").unwrap());
    let whole = format!("needs: [{}]", "(stages: []), ".repeat(256));
    for needs in ["", "needs: []", "needs: [(stages: [])]", &whole] {
        let error = Plan::parse(&[&plan[..start], needs, &plan[end..]].concat()).expect_err(needs);
        assert_says(error, "the `needs` of step `images`");
    }
}

#[test]
fn a_source_that_would_grow_too_large_is_refused() {
    let graph = Graph::parse(
        r#"(nodes: [(name: "images", op: "read_images", backend: Cpu, params: (batch: 90)),
        (name: "p", op: "pad", backend: Cpu, inputs: ["images"], params: (border: 30000), keep: true),
        (name: "r", op: "resize", backend: Cpu, inputs: ["images"], params: (size: 4000), keep: true)])"#,
    );
    let error = graph.unwrap().compile(&CompileOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_says(error, "`p` would be U8[batch, <=");
}

#[test]
fn a_reader_with_other_keys_draws_other_windows_than_the_source() {
    let plan =
        compile(&PICTURES.replace("Gpu", "Cpu").replace(r#""c"]"#, r#""c", "images.labels"]"#))
            .to_ron();
    let plan =
        with_reader_edited(&plan, r#"["images", "images.keys"]"#, r#"["images", "images.labels"]"#);
    assert_says(Plan::parse(&plan).unwrap_err(), "the `needs` of step `images`");
}

#[test]
fn readers_beyond_the_sources_list_share_the_whole_picture() {
    for readers in [255, 256, 300] {
        let crop = |top| {
            format!(
                r#"(name: "{top}", op: "crop", backend: Gpu, inputs: ["images"], params: (size: 2, top: {top}), keep: true),"#
            )
        };
        let crops: String = (0..readers).map(crop).collect();
        let source = r#"(name: "images", op: "read_images", backend: Cpu, params: (batch: 1))"#;
        let plan = compile(&format!("(nodes: [{source}, {crops}])")).to_ron();
        assert_eq!(plan.contains("(stages: [])"), readers > 255);
        Plan::parse(&plan).unwrap();
        Plan::parse(&with_reader_edited(&plan, "top: 7)", "top: 777)")).unwrap_err();
    }
}

#[test]
fn a_stated_cost_of_one_is_stored_as_stated() {
    let plan_with =
        |cost| compile(&format!(r#"(nodes: [(name: "a", op: "a.b", backend: Cpu, {cost})])"#));
    let (unstated, stated) = (plan_with("").to_ron(), plan_with("cost_us: 1").to_ron());
    assert_eq!(stated, edited(&unstated, "cost_us: 1.0", "cost_us: 1.0000000000000002"));
    for text in [unstated, stated] {
        let plan = Plan::parse(&text).unwrap();
        assert_eq!((plan.step("a").unwrap().cost_us(), plan.to_ron()), (1.0, text));
    }
}
