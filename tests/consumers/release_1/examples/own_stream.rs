//! Runs a plan inside your own cudarc program: in your context, on your buffers, and in the order
//! of your stream. The host waits only for the last result. Needs a GPU.

use cudarc::driver::{CudaContext, sys};
use streamplan::{BoxError, CompileOptions, Graph, Runtime};

const GRAPH: &str = r#"Graph(
    name: "three_x_plus_one",
    inputs: [(name: "x", dtype: I64, shape: [3], device: Gpu)],
    nodes: [
        (name: "twice", op: "mul", backend: Gpu, inputs: ["x"], params: (scalar: 2)),
        (name: "next", op: "add", backend: Gpu, inputs: ["x"], params: (scalar: 1)),
        (name: "y", op: "add", backend: Gpu, inputs: ["twice", "next"]),
    ],
    outputs: ["y"],
)"#;
const ITERATIONS: u64 = 20;

fn main() -> Result<(), BoxError> {
    // SAFETY: it only tries to load the driver, without which cudarc would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err("no GPU: the CUDA driver is not installed".into());
    }
    let context = CudaContext::new(0).map_err(|cause| format!("no GPU: {:?}", cause.0))?;
    let stream = context.new_stream()?;
    let mut x = stream.clone_htod(&[0i64, 1, 2])?;
    let mut y = stream.alloc_zeros::<i64>(3)?;

    let plan = Graph::parse(GRAPH)?.compile(&CompileOptions::new())?;
    let mut runtime = Runtime::builder(&plan).context(&context).build()?;
    for _ in 0..ITERATIONS {
        runtime.on_stream(&stream).input("x", &[3], &x).output("y", &mut y).enqueue()?;
        // Your own work, which follows the plan's and precedes its next iteration.
        stream.memcpy_dtod(&y, &mut x)?;
    }

    let expected = [0, 1, 2].map(|start| (0..ITERATIONS).fold(start, |x, _| 3 * x + 1));
    assert_eq!(stream.clone_dtoh(&y)?, expected);
    // Once the runtime has seen the same buffers twice, an iteration is one graph launch.
    let replays = runtime.stats().graph_launches;
    assert!(replays > ITERATIONS / 2);
    println!("{expected:?}, with {replays} of {ITERATIONS} iterations replayed");
    Ok(())
}
