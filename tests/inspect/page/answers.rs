//! What the page says of a step, a tensor and memory.

use streamplan::Policy;

use super::{browser::Browser, listed_under, selected};
use crate::{CONDITIONAL, compile, graph, node, random_graph, shipped, sketch};

#[test]
#[ignore = "needs Chromium"]
fn readers_and_reasons_agree_with_the_plan() {
    let plan = compile(&random_graph(5, 30, 8), Policy::Dfs);
    let mut page = Browser::open(&plan, "");
    let mut waits = 0;
    for step in plan.steps() {
        page.change_address(&format!("location.hash = {:?}", step.name()));
        let written = step.outputs().next().unwrap().index();
        let readers = plan.steps().filter(|it| it.inputs().any(|input| input.index() == written));
        let readers: Vec<_> = readers.map(|reader| reader.name()).collect();
        assert_eq!(listed_under(&mut page, "Read by", "a"), readers, "{step:?}");

        let explained = plan.explain(step.name()).unwrap().replace('`', "");
        let purposes = listed_under(&mut page, "Waits for", "small");
        assert_eq!(purposes.len(), step.waits().len());
        for (wait, purpose) in step.waits().zip(purposes) {
            let start = format!("It waits for {} on", wait.name());
            let says_it =
                |line: &str| line.contains(&start) && line.ends_with(&format!(", {purpose}."));
            assert!(explained.lines().any(says_it), "{purpose} is not in {explained}");
            waits += 1;
        }
    }
    assert!(waits > 5);
}

#[test]
#[ignore = "needs Chromium"]
fn the_peak_has_its_size_its_time_and_what_is_live() {
    let mut page = Browser::open(&compile(&sketch("a b:a c:a d:b,c"), Policy::Single), "");
    page.click("#memory-pane .expand", "");
    page.click("#peaks a", "device peak 768 B");
    assert!(page.text("#details").contains("768 B live at 2 µs"));
    assert_eq!(listed_under(&mut page, "Live then", "a"), ["a", "b", "c"]);
    assert_eq!(listed_under(&mut page, "Live then", "small")[0], "live from 0 µs, freed at 3 µs");
    // Alone, the pane keeps its axis and its buttons.
    assert_eq!(page.eval("document.querySelector('#memory-pane .axis').clientHeight"), 18);
    page.click("#memory-pane .time-in", "");
    assert_eq!(page.text("#memory-pane .range"), "1 µs to 3 µs");
}

#[test]
#[ignore = "needs Chromium"]
fn states_views_and_conditions_are_told() {
    let mut page = Browser::open(&compile(CONDITIONAL, Policy::Dfs), "#back");
    let condition = page.text("#details");
    assert!(condition.contains("Runs only whenfull") && condition.contains("otherwise back is x"));
    assert!(condition.contains("priority 2"), "{condition}");
    page.click(".items text", "half");
    assert_eq!(selected(&mut page), "half");
    assert_eq!(listed_under(&mut page, "A view of", "a"), ["sum"]);
    page.click("#details a", "sum");
    assert_eq!(listed_under(&mut page, "Read by", "a"), ["back", "most"]);
    assert_eq!(listed_under(&mut page, "Next value of the state", "a"), ["total"]);
}

#[test]
#[ignore = "needs Chromium"]
fn an_address_leads_to_what_holds_the_name() {
    let mut page = Browser::open(&shipped("imagenet"), "#flipped");
    assert_eq!(selected(&mut page), "batch");
    page.change_address("location.hash = 'images.device'");
    assert_eq!(selected(&mut page), "images.upload");
    page.change_address("location.hash = 'no%zz'");
    assert_eq!(page.text("#details .notice"), "This plan has no node or tensor no%zz.");
    assert_eq!(selected(&mut page), "");
}

#[test]
#[ignore = "needs Chromium"]
fn long_lists_lead_to_their_rest() {
    let names: Vec<String> = (0..230).map(|at| format!("conv{at}")).collect();
    let plan =
        compile(&sketch(&format!("{} all:{}", names.join(" "), names.join(","))), Policy::Single);
    let mut page = Browser::open(&plan, "#all");
    page.click("#details h3 + div:has(a[href='#conv0']) button", "Show 218 more");
    assert_eq!(listed_under(&mut page, "Reads", "a"), names);
    page.search("conv");
    assert!(page.text("#results small").starts_with("230 found"));
    page.click("#results button", "Show 30 more");
    assert_eq!(page.texts("#results a"), names);
}

#[test]
#[ignore = "needs Chromium"]
fn the_critical_path_is_a_list_to_walk() {
    // `side` shares a stream with a longer step, so the plan ends after the critical path does.
    let long = |name, inputs: &[&str], cost| node(name, inputs, &format!("cost_us: {cost}"));
    let nodes = [
        long("a", &[], 10).replace("Gpu", "Cpu"),
        long("b", &["a"], 10).replace("Gpu", "Cpu"),
        long("side", &[], 15),
        long("other", &[], 15),
    ];
    let mut page = Browser::open(&compile(&graph(&nodes.concat()), Policy::Single), "");
    page.click("#only-critical", "");
    assert_eq!(page.texts("#results a"), ["a", "b"]);
    page.press("ArrowDown ArrowDown");
    assert_eq!(selected(&mut page), "b");
    assert!(
        page.text("#details").contains("slack 10 µs; on the critical pathThe critical path counts")
    );
    page.search("side");
    assert!(page.text("#results").contains("“critical path only” hides 1 more"));
}
