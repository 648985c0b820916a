//! Builds a graph in Rust, writes it as RON, and reads the streams and waits of its plan.

use streamplan::{Backend, CompileOptions, DType, Device, Graph, NodeSpec};

fn main() -> streamplan::Result<()> {
    let heads = ["head0", "head1", "head2"];
    let mut builder = Graph::builder("three_heads");
    builder.dim("rows", 128).input("x", DType::F32, ("rows", 64), Device::Cpu);
    for head in heads {
        // An operator with a dot is the caller's own. It declares its outputs, and is bound later.
        let project = NodeSpec::new(head, "my.project", Backend::Gpu).inputs(["x"]);
        builder.node(project.output(head, DType::F32, ("rows", 16)).cost_us(40.0));
    }
    let join = NodeSpec::new("joined", "concat", Backend::Gpu).inputs(heads).param("axis", 1);
    let graph = builder.node(join).output_on("joined", Device::Cpu).build()?;
    println!("{}", graph.to_ron());

    let plan = graph.compile(&CompileOptions::new())?;
    for step in plan.steps() {
        let lane = step.stream().map_or("host".to_owned(), |stream| format!("stream {stream}"));
        let waits: Vec<_> = step.waits().map(|earlier| earlier.name()).collect();
        println!("{:<16} on {lane:<8} waits for {waits:?}", step.name());
    }
    println!("\n{}", plan.report());
    Ok(())
}
