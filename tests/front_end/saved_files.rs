//! A file as people really save it gives what a clean one gives.

use std::fs;

use streamplan::{Graph, Plan};

use crate::{SAMPLE, assert_says, compile, edited, stable};

fn resaved(text: &str) -> Vec<(&'static str, String)> {
    vec![
        ("CRLF", text.replace('\n', "\r\n")),
        ("byte-order mark", format!("\u{feff}{text}")),
        ("tabs", text.replace("    ", "\t")),
        ("comments", text.replace(",\n", ", // a note, with ) and \"\n/* more */")),
        ("a comment at the very end", format!("{text}// no line break")),
        ("trailing commas", text.replace("]),", ",],),").replace("[,]", "[]")),
        ("no final line break", text.trim_end().to_owned()),
        ("blank lines", format!("\n\n{}\n\n", text.replace('\n', " \n\n"))),
        ("bare brackets", text.replacen("Graph(", "(", 1).replacen("Plan(", "(", 1)),
        ("4 for 4.0", edited(text, "cost_us: 4.0", "cost_us: 4")),
        ("4.0 for 4", edited(text, r#"shape: ["rows", 4]"#, r#"shape: ["rows", 4.0]"#)),
        ("an attribute", format!("#![enable(implicit_some)]\n{text}")),
    ]
}

#[test]
fn graphs_read_the_same_however_they_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my graph (1).ron");
    let clean = compile(SAMPLE).to_ron();
    let mut forms = resaved(SAMPLE);
    forms.push(("whole constants", edited(SAMPLE, "[1.0, 2.0, 3.0, 4.0]", "[1, 2, 3, 4]")));
    forms.push(("explicit Some", edited(SAMPLE, "cost_us: 4.0", "cost_us: Some(4.0)")));
    forms.push(("no version", edited(SAMPLE, "version: 1,", "")));
    for (form, text) in forms {
        fs::write(&path, &text).unwrap();
        for graph in [Graph::load(&path), Graph::parse(&text)] {
            let graph = graph.unwrap_or_else(|error| panic!("{form}: {error}"));
            assert_eq!(graph.compile(&stable()).unwrap().to_ron(), clean, "{form}");
        }
    }
}

#[test]
fn plans_read_the_same_however_they_are_saved() {
    let clean = compile(SAMPLE).to_ron();
    // A parameter keeps the form of its number, so leave those alone.
    for (form, text) in resaved(&clean).into_iter().filter(|(form, _)| *form != "4.0 for 4") {
        let plan = Plan::parse(&text).unwrap_or_else(|error| panic!("{form}: {error}"));
        assert_eq!(plan.to_ron(), clean, "{form}");
    }
}

#[test]
fn another_encoding_is_read_or_named_as_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.ron");
    let utf16: Vec<u8> =
        format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(&path, utf16).unwrap();
    assert_eq!(Graph::load(&path).unwrap().to_ron(), SAMPLE);
    fs::write(&path, b"(\n// caf\xe9\nnodes: [])").unwrap();
    assert_says(Graph::load(&path).unwrap_err(), "line 2 is not UTF-8");
    assert_says(Graph::parse(&SAMPLE.replace('\n', "\r")).unwrap_err(), "bare CR");
}
