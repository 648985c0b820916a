//! What only the test driver or the command can show of the runtime.
#![cfg(all(feature = "cli", feature = "cudarc-0_19"))]

mod calls;
mod command;
#[path = "../driver/mod.rs"]
mod driver;
mod faults;
mod instructions;
mod live;
#[path = "../mix/mod.rs"]
mod mix;
mod modules;
mod neighbours;
mod order;
mod own_streams;
mod peers;
mod replay;
mod state;
mod threads;

use streamplan::{CompileOptions, Graph, Plan, Policy, Runtime, RuntimeBuilder, Target};

fn compile(graph: &Graph, policy: Policy) -> Plan {
    graph.compile(&CompileOptions::new().policy(policy)).unwrap()
}

fn on_cuda(plan: &Plan) -> RuntimeBuilder {
    mix::bind(Runtime::builder(plan).target(Target::Cuda(0)))
}

/// `a`, then `b` and `c` side by side, then `d`: two streams and two waits under `dfs`.
fn diamond() -> Plan {
    use streamplan::{Backend::Gpu, DType, Device};
    let mut graph = Graph::builder("diamond");
    graph.input("x", DType::I32, [mix::X], Device::Gpu);
    for (name, inputs) in [("a", &["x"][..]), ("b", &["a"]), ("c", &["a", "a"]), ("d", &["b", "c"])]
    {
        graph.node(mix::node(name, Gpu, inputs, mix::X));
    }
    compile(&graph.output("d").build().unwrap(), Policy::Dfs)
}

fn diamond_result(iteration: u64) -> Vec<i32> {
    let mix = |inputs: &[&[i32]]| mix::mix(inputs, 0, mix::X);
    let a = mix(&[&mix::x(iteration)]);
    mix(&[&mix(&[&a]), &mix(&[&a, &a])])
}
