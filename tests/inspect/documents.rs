//! Keeps the README's first screen and the manual's examples current.

use std::fs;

use streamplan::Policy;

use crate::{compile, is_updating, repository, shipped};

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap_or_default().replace("\r\n", "\n")
}

fn keep_current(path: &str, current: &str) {
    if read(path) != current {
        assert!(is_updating(), "{path} is stale: INSTA_UPDATE=always cargo test --test inspect");
        fs::write(repository(path), current).unwrap();
    }
}

/// The page with `content` in its first fenced block that begins with `start`.
fn with_block(page: &str, language: &str, start: &str, content: &str) -> String {
    let fence = format!("```{language}\n");
    let found = page.find(&format!("{fence}{start}"));
    let from =
        found.unwrap_or_else(|| panic!("no {language} block begins with {start:?}")) + fence.len();
    let to = from + page[from..].find("\n```").unwrap();
    [&page[..from], content.trim_end(), &page[to..]].concat()
}

#[test]
fn the_readme_shows_the_current_graph_listing_and_picture() {
    let (file, plan) = (read("plans/fork_join.ron"), shipped("fork_join"));
    let graph = &file[file.find("Graph(").unwrap()..];
    let readme = with_block(&read("README.md"), "ron", "Graph(\n    name: \"fork_join\"", graph);
    let readme = with_block(&readme, "text", "plan fork_join\n", &plan.listing().to_string());
    assert!(readme.contains("(docs/pictures/fork_join.svg)"));
    keep_current("README.md", &readme);
    keep_current("docs/pictures/fork_join.svg", &plan.to_svg().unwrap());
}

#[test]
fn the_manual_shows_current_output() {
    let graph = read("plans/fork_join.ron");
    let edited = graph.replace("scalar: 2", "scalar: 3");
    let diff = compile(&graph, Policy::Single).diff(&compile(&edited, Policy::Dfs));
    let mut page = read("docs/inspecting.md");
    for (start, content) in [
        ("plan fork_join\n", shipped("fork_join").listing().to_string()),
        ("plan imagenet\n", shipped("imagenet").snapshot().by_node(true).to_string()),
        ("plan     fork_join", shipped("fork_join").report().to_string()),
        ("changed ", diff.to_string()),
        ("left = ", shipped("fork_join").explain("left").unwrap()),
    ] {
        page = with_block(&page, "text", start, &content);
    }
    keep_current("docs/inspecting.md", &page);
    keep_current("docs/pictures/llama.svg", &shipped("llama").to_svg().unwrap());

    let (file, plan) = (read("plans/tracker.ron"), shipped("tracker"));
    let graph = &file[file.find("Graph(").unwrap()..];
    let page = with_block(&read("docs/state.md"), "ron", "Graph(\n    name: \"tracker\"", graph);
    let page = with_block(&page, "text", "plan tracker", &plan.snapshot().to_string());
    keep_current("docs/state.md", &page);
}
