//! A host operator with state, in safe Rust, between two built-in device operators.

use streamplan::{BoxError, CompileOptions, Graph, HostOperator, HostStep, Inputs, Node, Runtime};

const GRAPH: &str = r#"Graph(
    name: "smoothed_energy",
    inputs: [(name: "signal", dtype: F32, shape: [4], device: Gpu)],
    nodes: [
        (name: "energy", op: "mul", backend: Gpu, inputs: ["signal", "signal"]),
        (name: "smooth", op: "my.moving_average", backend: Cpu, inputs: ["energy"],
         params: (decay: 0.75), outputs: [(name: "smooth", dtype: F32, shape: [4])]),
        (name: "level", op: "sqrt", backend: Gpu, inputs: ["smooth"]),
    ],
    outputs: ["level"],
)"#;

struct MovingAverage {
    decay: f32,
    average: Vec<f32>,
}

impl MovingAverage {
    fn new(node: &Node) -> Result<Self, BoxError> {
        let decay = node.param("decay").and_then(|value| value.as_f64()).ok_or("give a `decay`")?;
        Ok(Self { decay: decay as f32, average: Vec::new() })
    }
}

impl HostOperator for MovingAverage {
    // Iterations overlap, and still arrive here one at a time and in order.
    fn run(&mut self, step: &HostStep) -> Result<(), BoxError> {
        let input = step.input::<f32>(0)?;
        self.average.resize(input.len(), 0.0);
        for (average, value) in self.average.iter_mut().zip(input) {
            *average = self.decay * *average + (1.0 - self.decay) * value;
        }
        step.output(0)?.copy_from_slice(&self.average);
        Ok(())
    }
}

fn main() -> streamplan::Result<()> {
    let plan = Graph::parse(GRAPH)?.compile(&CompileOptions::new())?;
    let mut runtime =
        Runtime::builder(&plan).host_operator("my.moving_average", MovingAverage::new).build()?;
    let signals = (0..5).map(|_| Inputs::new().host("signal", &[4], &[2.0f32, -4.0, 6.0, 0.0]));
    for outputs in runtime.pipeline(signals) {
        let outputs = outputs?;
        let level = outputs.get("level")?.to_vec::<f32>()?;
        assert!(outputs.iteration() > 0 || level == [1.0, 2.0, 3.0, 0.0]);
        println!("iteration {}: {level:.2?}", outputs.iteration());
    }
    Ok(())
}
