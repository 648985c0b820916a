//! Runs a kernel that a graph file names, with no launch code. Needs a GPU and NVRTC.
//! Start it in the repository's root.

use streamplan::{CompileOptions, Graph, Inputs, Runtime, Target};

fn main() -> streamplan::Result<()> {
    let plan = Graph::load("examples/graph_kernel/graph.ron")?.compile(&CompileOptions::new())?;
    // SAFETY: `saxpy` touches only the first `n` elements of its own buffers.
    let builder = unsafe { Runtime::builder(&plan).trust_kernels() };
    let mut runtime = builder.target(Target::Cuda(0)).build()?;

    // The grid and the last argument follow `n`, which each input's shape sets.
    for n in [3, 1000] {
        let x: Vec<f32> = (0..n).map(|index| index as f32).collect();
        let outputs = runtime.run(Inputs::new().host("x", &[n], &x))?;
        let expected: Vec<f32> = x.iter().map(|x| 2.0 * x + x * x).collect();
        assert_eq!(outputs.get("y")?.to_vec::<f32>()?, expected);
    }
    println!("saxpy gave the right results on {}", runtime.describe_target());
    Ok(())
}
