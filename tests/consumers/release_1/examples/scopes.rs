//! Scopes: keep one row of each result for the whole run, and let the rest go at once.

use streamplan::{CompileOptions, Graph, Inputs, Runtime, Scope};

const GRAPH: &str = r#"Graph(
    name: "double",
    inputs: [(name: "x", dtype: I32, shape: [3, 2], device: Gpu)],
    nodes: [(name: "y", op: "add", backend: Gpu, inputs: ["x", "x"])],
    outputs: ["y"],
)"#;

fn main() -> streamplan::Result<()> {
    let plan = Graph::parse(GRAPH)?.compile(&CompileOptions::new())?;
    let mut runtime = Runtime::builder(&plan).build()?;
    let whole_run = Scope::new();
    let x = whole_run.tensor(&[3, 2], &[1, 2, 3, 4, 5, 6])?;

    let mut diagonal = Vec::new();
    for row in 0..3 {
        let one_step = whole_run.child();
        let y = runtime.run(Inputs::new().tensor("x", &x))?.take(&one_step, "y")?;

        // A slice belongs to its source's scope, unless another is named.
        assert!(one_step.owns(&y.slice(..2)?));
        diagonal.push(y.index_in(&whole_run, row)?);

        // What is cut from a loan belongs to the borrower. The tensor stays with its owner.
        assert!(one_step.owns(&x.lend(&one_step).index(row)?));
        one_step.close();
        assert!(whole_run.owns(&x));
    }
    for row in &diagonal {
        println!("{:?}", row.to_vec::<i32>()?);
    }
    assert_eq!(diagonal[2].to_vec::<i32>()?, [10, 12]);
    whole_run.close();
    Ok(())
}
