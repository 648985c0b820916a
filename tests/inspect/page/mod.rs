//! The HTML page.

mod answers;
mod browser;
mod moving;

use std::fs;

use streamplan::Policy;

use self::browser::Browser;
use crate::{AWKWARD_NAMES, awkward_plan, compile, graph, is_updating, repository, shipped};

fn selected(page: &mut Browser) -> String {
    page.text("#details h2")
}

/// The text of each element with this tag, under a heading of the details.
fn listed_under(page: &mut Browser, heading: &str, tag: &str) -> Vec<String> {
    let script = format!(
        "[...document.querySelectorAll('#details h3')]
            .filter((it) => it.textContent.startsWith({heading:?}))
            .flatMap((it) => [...it.nextSibling.querySelectorAll({tag:?})].map((it) => it.textContent))"
    );
    serde_json::from_value(page.eval(&script)).unwrap()
}

#[test]
fn the_page_is_whole_and_names_stay_text() {
    let page = awkward_plan().to_html().unwrap();
    assert_eq!([page.matches("<script").count(), page.matches("</script").count()], [2, 2]);
    assert_eq!(page.matches("<title>").count(), page.matches("</title>").count());
    for outside in ["http:", "https:", "src=", "<link", "@import", "innerHTML", "<!--"] {
        assert!(!page.contains(outside), "{outside}");
    }
    let data = page.split_once("id=\"plan\">").unwrap().1.split_once("</script>").unwrap().0;
    let data: serde_json::Value = serde_json::from_str(data).unwrap();
    for (index, name) in AWKWARD_NAMES.into_iter().enumerate() {
        assert_eq!(data["steps"][index]["name"], name);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_runs_the_page() {
    let mut page = Browser::open(&shipped("branches"), "#y");
    assert_eq!(selected(&mut page), "y");
    assert!(page.text("#figures").contains(" modelledcritical path "));
    if is_updating() {
        fs::write(repository("docs/pictures/page.png"), page.screenshot()).unwrap();
    }

    page.load(&awkward_plan(), "#%3C!--%20drawing%20--%3E");
    assert_eq!(selected(&mut page), AWKWARD_NAMES[1]);
    for name in &AWKWARD_NAMES[2..] {
        page.click("#details a", name);
        page.reload();
        assert_eq!(selected(&mut page), *name);
    }

    page.load(&compile(&graph(""), Policy::Auto), "");
    assert!(page.text("#figures").contains("0 steps"));
    for pane in ["#graph", "#memory"] {
        page.click(pane, "");
        page.press("ArrowRight ArrowDown End p + Enter");
    }
    assert_eq!(selected(&mut page), "");
}
