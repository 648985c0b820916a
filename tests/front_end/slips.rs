//! A syntax error names its cause and its line, in a plain graph and in one with blocks.

use streamplan::Graph;

use crate::{assert_says, edited};

const GRAPH: &str = r#"// It's a "table" (of two rows.
Graph(
    constants: [(name: "table", dtype: F32, values: [[1.5, 2], [4,6]])],
    nodes: [
        (name: "shifted", op: "add", backend: Gpu, inputs: ["table"], params: (scalar: 0.5)),
        (name: "total", op: "sum", backend: Cpu, inputs: ["shifted"], params: (keep_dims: true)),
    ],
    outputs: ["total"],
)
"#;

#[test]
fn the_cause_is_named_at_its_line() {
    let file = r#"dtype: F32, values: [[1.5, 2], [4,6]]"#;
    let slips = [
        ("// It's", "# It's", 1, "comments start with `//`"),
        ("0.5)),", "0.5)), # half", 5, "comments start with `//`"),
        ("true", "True", 6, "`true`"),
        ("true", "FALSE", 6, "`false`"),
        ("true", "null", 6, "leave the field out"),
        ("(scalar: 0.5)", "{scalar: 0.5}", 5, "parentheses"),
        ("0.5", "0,5", 5, "`0.5` with a decimal point"),
        ("0.5", "-12,25", 5, "`-12.25` with a decimal point, or `[-12, 25]` for a list"),
        ("0.5", "1,5e-3", 5, "`1.5e-3` with a decimal point"),
        ("0.5", "1,000,000", 5, "write `1000000` without commas, or"),
        ("0.5", "2,2,3", 5, "write `[2, 2, 3]` for a list"),
        ("0.5", "[-1,2", 5, "a `]` is missing"),
        ("Gpu,", "Gpu, cost_us: 4ms,", 5, "converted to the field's own unit"),
        ("Gpu,", "Gpu, cost_us: 4,1,", 5, "`4.1` with a decimal point"),
        ("Gpu,", "Gpu, cost_us: 4.1us,", 5, "leave `us` out"),
        ("Gpu,", "Gpu;", 5, "end in `,`"),
        ("0.5)),", "0.5),", 5, "a `)` is missing"),
        ("true)),", "true),", 6, "a `)` is missing"),
        (r#"["table"],"#, r#"["table","#, 5, "a `]` is missing"),
        ("0.5)),", "0.5))),", 5, "closes nothing"),
        (r#""add","#, r#""add,"#, 5, "a quote is left open"),
        (r#""add","#, r#"add","#, 5, "a quote is left open"),
        ("        (name: \"total\"", "<<<<<<< HEAD\n(name: \"total\"", 6, "conflict"),
        (file, r#"file: "data\weights.npy""#, 3, "backslash"),
        (file, r#"file: "C:\users\a.npy""#, 3, "backslash"),
        (file, r#"file: "data\table.npy""#, 3, "backslash"),
        (file, r#"file: "data\""#, 3, "backslash"),
    ];
    let mut wrong = Vec::new();
    for graph in [GRAPH.to_owned(), edited(GRAPH, "Graph(", "Graph(blocks: [],")] {
        Graph::parse(&graph).unwrap();
        for (old, new, line, words) in slips {
            let message = Graph::parse(&edited(&graph, old, new)).unwrap_err().to_string();
            if !message.contains(words) || !message.contains(&format!("<graph>:{line}:")) {
                wrong.push(format!("for {new}, not {words:?} at line {line}:\n{message}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn an_operator_that_is_missing_is_not_taken_for_a_typo() {
    let message = |op| Graph::parse(&edited(GRAPH, "add", op)).unwrap_err().to_string();
    assert_says(message("sofmax"), "did you mean `softmax`?");
    for op in ["asin", "sinh", "softmin", "log10", "nand"] {
        assert_says(message(op), "`streamplan ops` lists the built-in ones");
    }
}

#[test]
fn no_hint_is_given_for_what_is_no_such_slip() {
    for (old, new) in [("0.5", "[-1,2 1]"), ("Gpu,", "Gpu, cost_us: 0xFF ;")] {
        let message = Graph::parse(&edited(GRAPH, old, new)).unwrap_err().to_string();
        assert!(!message.contains("decimal") && !message.contains("unit"), "{message}");
    }
}
