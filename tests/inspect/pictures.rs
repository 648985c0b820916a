//! SVG and dot.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use roxmltree::{Document, Node};
use streamplan::{Plan, Policy};

use crate::{AWKWARD_NAMES, awkward_plan, compile, graph, random_graph, shipped, sketch};

fn group<'a>(svg: &'a Document, class: &str) -> Vec<Node<'a, 'a>> {
    let group = svg.descendants().find(|node| node.attribute("class") == Some(class)).unwrap();
    group.children().filter(Node::is_element).collect()
}

fn numbers(text: &str) -> Vec<f64> {
    let words = text.split(|letter: char| !letter.is_ascii_digit() && !".-".contains(letter));
    words.filter_map(|word| word.parse().ok()).collect()
}

/// A box's left, top, right and bottom.
fn bounds(item: &Node) -> [f64; 4] {
    let [x, y] = numbers(item.attribute("transform").unwrap())[..] else { panic!("{item:?}") };
    let label = item.children().find(|child| child.has_tag_name("text")).unwrap();
    [x, y - 20.0, x + 2.0 * numbers(label.attribute("x").unwrap())[0], y + 20.0]
}

/// The level stretches of an arrow: from, to and height.
fn stretches(arrow: &Node) -> Vec<[f64; 3]> {
    let mut parts = arrow.attribute("d").unwrap().split('H').map(numbers);
    let mut at = parts.next().unwrap();
    let stretch = |part: Vec<f64>| {
        let [.., x, y] = at[..] else { panic!("{at:?}") };
        at = part;
        [x, at[0], y]
    };
    parts.map(stretch).collect()
}

fn assert_is_tidy(plan: &Plan) {
    let text = plan.to_svg().unwrap();
    let svg = Document::parse(&text).unwrap();
    let size = numbers(svg.root_element().attribute("viewBox").unwrap());
    let boxes: Vec<_> = group(&svg, "items").iter().map(bounds).collect();
    assert_eq!(boxes.len(), plan.steps().len() + plan.inputs().count() + plan.outputs().len());
    for (index, a) in boxes.iter().enumerate() {
        assert!(
            a[0] >= 0.0 && a[1] >= 0.0 && a[2] <= size[2] && a[3] <= size[3],
            "{a:?} is cut off"
        );
        let is_apart = |b: &[f64; 4]| a[2] < b[0] || b[2] < a[0] || a[3] < b[1] || b[3] < a[1];
        assert!(boxes[..index].iter().all(is_apart), "{a:?} overlaps a box");
    }
    let arrows = group(&svg, "arrows");
    for [from, to, y] in arrows.iter().flat_map(stretches) {
        let misses = |b: &[f64; 4]| to <= b[0] || from >= b[2] || y < b[1] || y > b[3];
        assert!(
            from <= to + 1.0 && boxes.iter().all(misses),
            "an arrow at {from}, {y} runs through a box"
        );
    }
    let dashed = arrows.iter().filter(|arrow| arrow.attribute("stroke-dasharray") == Some("5 3"));
    let waits: usize = plan.steps().map(|step| step.waits().len()).sum();
    assert_eq!(dashed.count(), waits);
    assert_eq!(plan.to_dot().matches("label=\"wait\"").count(), waits);
}

#[test]
fn boxes_and_arrows_keep_clear_of_each_other() {
    for seed in 0..20 {
        assert_is_tidy(&compile(
            &random_graph(seed, 5 + 3 * seed as usize, 2 + seed as usize),
            Policy::Dfs,
        ));
    }
    ["fork_join", "imagenet", "multicrop"].map(shipped).iter().for_each(assert_is_tidy);
    assert_is_tidy(&compile(&sketch("alone"), Policy::Auto));
    assert_is_tidy(&compile(&graph(""), Policy::Auto));
}

#[test]
fn a_stream_has_one_colour_and_a_copy_its_own_shape() {
    let plan = compile(&random_graph(1, 16, 5), Policy::Dfs);
    assert!((2..=10).contains(&plan.streams()));
    let text = plan.to_svg().unwrap();
    let svg = Document::parse(&text).unwrap();
    let outlines: Vec<_> =
        group(&svg, "items").iter().map(|item| item.children().nth(1).unwrap()).collect();
    for (step, outline) in plan.steps().zip(&outlines) {
        assert_eq!(outline.has_tag_name("path"), step.op() != "my.op");
        for (other, other_outline) in plan.steps().zip(&outlines) {
            let same_colour = outline.attribute("fill") == other_outline.attribute("fill");
            assert_eq!(same_colour, step.stream() == other.stream());
        }
    }
}

#[test]
fn names_stay_text_in_svg() {
    let plan = awkward_plan();
    assert_is_tidy(&plan);
    let text = plan.to_svg().unwrap();
    let svg = Document::parse(&text).unwrap();
    for (item, name) in group(&svg, "items").iter().zip(AWKWARD_NAMES) {
        let title = item.first_child().unwrap().text().unwrap();
        assert_eq!(title, format!("{name}: my.<op> on stream 0"));
    }
    assert!(!svg.descendants().any(|node| node.has_tag_name("script") || node.is_comment()));
}

fn drawn_by_graphviz(plan: &Plan) -> String {
    let mut dot = Command::new("dot");
    dot.arg("-Tsvg").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut dot = dot.spawn().unwrap();
    dot.stdin.take().unwrap().write_all(plan.to_dot().as_bytes()).unwrap();
    let output = dot.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_reads_dot_and_keeps_names() {
    assert!(drawn_by_graphviz(&shipped("multicrop")).contains(">images.upload<"));
    let text = drawn_by_graphviz(&awkward_plan());
    let svg = Document::parse(&text[text.find("<svg").unwrap()..]).unwrap();
    let labels: Vec<_> = svg.descendants().filter_map(|node| node.text()).collect();
    for name in AWKWARD_NAMES {
        assert!(labels.contains(&name), "{name} in {labels:?}");
    }
}

fn labels(plan: &Plan) -> Vec<String> {
    let text = plan.to_svg().unwrap();
    let svg = Document::parse(&text).unwrap();
    let names = svg.descendants().filter(|node| node.has_attribute("font-weight"));
    names.map(|node| node.text().unwrap().to_owned()).collect()
}

#[test]
fn long_names_are_told_apart() {
    let twins = [10, 11].map(|layer| format!("model.encoder.layer.{layer}.attention.output.dense"));
    assert_eq!(labels(&compile(&sketch(&twins.join(" ")), Policy::Dfs)), twins);
}

#[test]
fn a_repeated_block_is_one_box_and_is_drawn_once() {
    let layer = |at: u32| format!("l.{at}.a:l.{}.b l.{at}.b:l.{at}.a ", at - 1);
    let layers = |count| (1..count).map(layer).collect::<String>();
    let drawn = |words: String| labels(&compile(&sketch(&words), Policy::Dfs));
    let first = "x l.0.a:x l.0.b:l.0.a";
    assert_eq!(drawn(format!("{first} {}", layers(4))).len(), 9, "a small plan is drawn whole");
    let plain = drawn(format!("{first} {} y:l.39.b", layers(40)));
    assert_eq!(plain, ["x", "l × 40", "y", "a", "b", "x", "l.1.a"]);
    // A step between two repetitions cannot stand before the block or after it.
    let between = layers(40).replace("l.9.a:l.8.b", "between:l.8.b l.9.a:between");
    assert_eq!(drawn(format!("{first} {between} y:l.39.b")), plain);
}
