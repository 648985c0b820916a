//! The smallest useful program: compile a graph and run it, on a GPU if there is one.

use streamplan::{CompileOptions, Graph, Inputs, Runtime};

const GRAPH: &str = r#"Graph(
    name: "square",
    inputs: [(name: "x", dtype: F32, shape: [3], device: Gpu)],
    nodes: [(name: "y", op: "mul", backend: Gpu, inputs: ["x", "x"])],
    outputs: ["y"],
)"#;

fn main() -> streamplan::Result<()> {
    let plan = Graph::parse(GRAPH)?.compile(&CompileOptions::new())?;
    let mut runtime = Runtime::builder(&plan).build()?;
    let outputs = runtime.run(Inputs::new().host("x", &[3], &[1.0f32, 2.0, 3.0]))?;
    println!("{:?} on {}", outputs.get("y")?.to_vec::<f32>()?, runtime.target());
    Ok(())
}
