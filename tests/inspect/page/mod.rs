//! The HTML page.

use std::{fs, process::Command};

use streamplan::{Plan, Policy};

use crate::{AWKWARD_NAMES, awkward_plan, compile, graph, is_updating, repository, shipped};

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

/// The page's markup after its scripts have run, less those scripts.
fn in_chromium(plan: &Plan, fragment: &str, flags: &[String]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plan.html");
    fs::write(&file, plan.to_html().unwrap()).unwrap();
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--dump-dom", "--enable-logging=stderr"])
        .args(["--virtual-time-budget=2000", "--window-size=1400,900"])
        .arg(format!("--user-data-dir={}", folder.path().display()))
        .args(flags)
        .arg(format!("file://{}#{fragment}", file.display()))
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains("Uncaught"), "{log}");
    String::from_utf8(output.stdout).unwrap().split_once("<script").unwrap().0.to_owned()
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_runs_the_page() {
    let picture = format!("--screenshot={}", repository("docs/pictures/page.png").display());
    let page =
        in_chromium(&shipped("branches"), "y", &Vec::from_iter(is_updating().then_some(picture)));
    assert!(page.contains("<h2>y</h2>") && page.contains("<h3>Waits for</h3>"), "{page}");
    assert!(page.contains(" modelled</dt><dd>critical path "), "{page}");

    let page = in_chromium(&awkward_plan(), "%3C!--%20drawing%20--%3E", &[]);
    assert!(page.contains("<h2>&lt;!-- drawing --&gt;</h2>"), "{page}");
    assert!(page.contains("&lt;/script&gt;&lt;script&gt;document.title='x'&lt;/script&gt;</a>"));

    assert!(in_chromium(&compile(&graph(""), Policy::Auto), "", &[]).contains("<dt>0 steps</dt>"));
}
