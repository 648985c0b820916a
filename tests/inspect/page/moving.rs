//! Finding one's way: by keyboard, by search, through the history, and in a small window.

use streamplan::{CompileOptions, Graph, Policy};

use super::{browser::Browser, selected};
use crate::{compile, repository, shipped, sketch};

fn tab_to(page: &mut Browser, id: &str) {
    for _ in 0..12 {
        page.press("Tab");
        if page.eval("document.activeElement.id") == id {
            return;
        }
    }
    panic!("twelve tabs do not reach #{id}");
}

fn after(page: &mut Browser, keys: &str) -> String {
    page.press(keys);
    selected(page)
}

/// How many boxes of the graph lie wholly in its pane.
fn boxes_in_view(page: &mut Browser) -> u64 {
    let script = "[...document.querySelectorAll('.items > g')].filter((item) => {
        const [it, pane] = [item, document.querySelector('.view')].map((it) => it.getBoundingClientRect());
        return it.left >= pane.left && it.right <= pane.right && it.top >= pane.top && it.bottom <= pane.bottom;
    }).length";
    page.eval(script).as_u64().unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_walks_each_pane() {
    // `a`, `b` and `d` are on stream 0, and `c` is on stream 1.
    let mut page = Browser::open(&compile(&sketch("a b:a c:a d:b,c"), Policy::Dfs), "");
    tab_to(&mut page, "graph");
    assert_eq!(after(&mut page, "Home"), "a");
    let upper = after(&mut page, "ArrowRight ArrowUp");
    let mut both = [upper, after(&mut page, "ArrowDown")];
    both.sort();
    assert_eq!(both, ["b", "c"]);
    assert_eq!(after(&mut page, "ArrowRight"), "d");

    tab_to(&mut page, "timeline");
    assert_eq!(after(&mut page, "ArrowLeft"), "b");
    assert_eq!(after(&mut page, "ArrowDown"), "c");
    page.press("+");
    assert!(page.text("#timeline-pane .range").contains(" to "));

    tab_to(&mut page, "memory");
    assert_eq!(after(&mut page, "Home ArrowRight"), "b");
    assert_eq!(after(&mut page, "p"), "Peak of device memory");
    // Enter goes to the details, and a link that is followed leaves the keyboard there.
    assert_eq!(after(&mut page, "Enter Tab Enter"), "a");
    assert_eq!(page.eval("document.activeElement.id"), "details");
}

#[test]
#[ignore = "needs Chromium"]
fn a_search_wins_over_a_resting_pointer_and_back_retraces_it() {
    let mut page = Browser::open(&shipped("fork_join"), "");
    page.click(".items text", "left");
    page.search("squared");
    assert_eq!(after(&mut page, "Enter"), "squared");
    page.press("Tab");
    assert_eq!(page.eval("document.activeElement.id"), "details");
    assert_eq!(after(&mut page, "Escape"), "squared");
    assert_eq!(page.text("#results"), "");

    page.search("x");
    assert_eq!(after(&mut page, "Enter"), "x");
    for earlier in ["squared", "left"] {
        page.change_address("history.back()");
        assert_eq!(selected(&mut page), earlier);
    }
    assert_eq!(after(&mut page, "Escape Escape"), "");
}

#[test]
#[ignore = "needs Chromium"]
fn llama_opens_folded_and_whole() {
    let mut page = Browser::open(&shipped("llama"), "");
    let boxes = page.texts(".items > g").len() as u64;
    assert!((10..25).contains(&boxes) && boxes_in_view(&mut page) == boxes, "{boxes}");
    let sheet = |page: &mut Browser| page.eval("document.getElementById('sheet').value");
    page.click(".items text", "layer × 30");
    assert_eq!(sheet(&mut page), "layer.0");
    assert!(page.texts(".items text").contains(&"keys.cache".to_owned()));
    page.press("PageDown");
    assert_eq!(sheet(&mut page), "layer.1");
    page.search("layer.17.by_head");
    assert_eq!(after(&mut page, "Enter"), "layer.17.by_head");
    assert_eq!(sheet(&mut page), "layer.17");
    page.click("#graph-up", "");
    page.press("End ArrowLeft ArrowLeft ArrowLeft ArrowLeft ArrowLeft ArrowLeft Enter");
    assert_eq!(sheet(&mut page), "layer.0");
}

#[test]
#[ignore = "needs Chromium"]
fn the_selection_and_the_history_follow_the_sheets() {
    let mut page = Browser::open(&shipped("llama"), "#last");
    let sheet = |page: &mut Browser| page.eval("document.getElementById('sheet').value");
    assert_eq!(after(&mut page, "g ArrowLeft"), "layer × 30");
    assert!(page.text("#spoken").contains("A folded block of 360 steps"));
    page.press("Enter");
    page.reload();
    assert_eq!(sheet(&mut page), "layer.0");
    page.change_address("history.back()");
    assert_eq!((sheet(&mut page), selected(&mut page)), ("overview".into(), "layer × 30".into()));

    page.change_address("location.hash = 'layer.3.by_head'");
    assert_eq!(after(&mut page, "g PageDown"), "layer.4.by_head");
    assert_eq!(after(&mut page, "Enter Tab Escape"), "layer.4.by_head");
    assert_eq!(page.eval("document.activeElement.id"), "graph");
    assert_eq!(after(&mut page, "Backspace"), "layer × 30");
    page.change_address("history.back()");
    assert_eq!(sheet(&mut page), "layer.4");
}

#[test]
#[ignore = "needs Chromium"]
fn the_first_view_is_whole_and_can_be_read() {
    for file in ["plans/llama.ron", "examples/motion/graph.ron"] {
        let plan = Graph::load(repository(file)).unwrap().compile(&CompileOptions::new()).unwrap();
        let mut page = Browser::open(&plan, "");
        assert_eq!(boxes_in_view(&mut page), page.texts(".items > g").len() as u64, "{file}");
        let pixels = page.eval("13 * document.querySelector('.items text').getScreenCTM().a");
        assert!(pixels.as_f64().unwrap() >= 9.5, "{file}: {pixels}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_backquote_in_a_name_stays_in_a_reason() {
    let plan = compile(&sketch("a b`(:a c`(:a d:b`(,c`("), Policy::Dfs);
    assert_eq!(Browser::open(&plan, "#d").texts("#details small code")[0], "c`(");
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_graph_opens_where_there_is_something_to_see() {
    let graph = Graph::load(repository("benches/scheduling/graphs/llama_135m.ron")).unwrap();
    let plan = graph.compile(&CompileOptions::new().policy(Policy::Dfs)).unwrap();
    assert!(boxes_in_view(&mut Browser::open(&plan, "")) >= 8);
}

#[test]
#[ignore = "needs Chromium"]
fn small_windows_hide_no_control_and_the_theme_is_kept() {
    let mut page = Browser::open(&shipped("multicrop"), "#images");
    // Whatever is scrolled to must be what the pointer finds at its corners.
    let unreachable = "[...document.querySelectorAll('button, input, #peaks a, #memory')]
        .filter((it) => it.getClientRects().length).filter((it) => {
            it.scrollIntoView({block: 'nearest'});
            const {left, top, right, bottom} = it.getBoundingClientRect();
            return [[left + 5, top + 5], [right - 5, bottom - 5]].some((at) => document.elementFromPoint(...at) !== it);
        }).map((it) => it.outerHTML)";
    for (width, height) in [(810, 800), (900, 800), (1366, 650), (683, 650), (400, 700)] {
        page.resize(width, height);
        let heading = "document.querySelector('#details h2').getBoundingClientRect().bottom";
        assert!(page.eval(heading).as_f64().unwrap() < f64::from(height), "{width}");
        assert_eq!(page.eval(unreachable), serde_json::json!([]), "{width}");
    }

    let background = "getComputedStyle(document.body).backgroundColor";
    let first = page.eval(background);
    page.click("#theme", "");
    page.reload();
    assert_ne!(page.eval(background), first);
}
