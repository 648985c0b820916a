fn main() -> streamplan::Result<()> {
    let graph = "../../../examples/graph_kernel/graph.ron";
    streamplan::build_plan(graph, &streamplan::CompileOptions::new())?;
    Ok(())
}
