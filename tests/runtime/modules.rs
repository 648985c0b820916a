//! Which PTX the driver is asked to compile, and when.

use streamplan::{Graph, Inputs, Plan, Policy, Runtime, Target};

use crate::{compile, driver::Session};

/// These operators, one after another.
fn chain(ops: &[&str]) -> Plan {
    let node =
        |(at, op)| format!(r#"(name: "{}", op: "{op}", backend: Gpu, inputs: ["{at}"]),"#, at + 1);
    let nodes: String = ops.iter().enumerate().map(node).collect();
    let input = r#"(name: "0", dtype: F32, shape: [4], device: Gpu)"#;
    let graph = format!(r#"(inputs: [{input}], nodes: [{nodes}], outputs: ["{}"])"#, ops.len());
    compile(&Graph::parse(&graph).unwrap(), Policy::Auto)
}

fn build(plan: &Plan, device: usize) -> streamplan::Result<Runtime> {
    Runtime::builder(plan).target(Target::Cuda(device)).build()
}

#[test]
fn a_kernel_is_loaded_once_a_context_for_as_long_as_it_is_used() {
    let session = Session::new(0);
    session.devices(2);
    let plan = chain(&["neg", "neg", "neg"]);
    let (first, mut second) = (build(&plan, 0).unwrap(), build(&plan, 0).unwrap());
    assert_eq!(session.calls("cuModuleLoadData"), 1);
    drop(build(&plan, 1).unwrap());
    assert_eq!(session.calls("cuModuleLoadData"), 2);

    drop(first);
    let outputs = second.run(Inputs::new().host("0", &[4], &[1.0f32; 4])).unwrap();
    assert_eq!(outputs.get("3").unwrap().to_vec::<f32>().unwrap(), [-1.0; 4]);
    drop((outputs, second));
    session.assert_clean();
}

#[test]
fn only_the_kernels_that_are_launched_are_loaded() {
    let session = Session::new(0);
    // A reduction has four kernels, of which one so short needs one.
    let mut runtime = build(&chain(&["sum"]), 0).unwrap();
    assert_eq!(session.calls("cuModuleLoadData"), 1);
    runtime.run(Inputs::new().host("0", &[4], &[1.0f32; 4])).unwrap();
    assert_eq!(session.calls("cuModuleLoadData"), 1);
}

#[test]
fn a_card_that_is_too_old_is_refused_before_any_iteration() {
    let session = Session::new(0);
    session.command("capability 52");
    let error = build(&chain(&["neg"]), 0).unwrap_err().to_string();
    assert!(error.contains("built-in kernels need compute capability 6.0"), "{error}");
    session.take_violations();
}

#[test]
fn each_runtime_loads_a_graphs_kernels_for_itself() {
    let session = Session::new(0);
    let plan = Plan::load("tests/examples/saxpy.plan.ron").unwrap();
    // SAFETY: the kernel is the example's.
    let trusting = || unsafe { Runtime::builder(&plan).target(Target::Cuda(0)).trust_kernels() };
    let _first = trusting().build().unwrap();
    assert_eq!(session.calls("cuModuleLoadData"), 2);
    // The built-in is shared. The file is not, since it may have `__device__` variables.
    let _second = trusting().build().unwrap();
    assert_eq!(session.calls("cuModuleLoadData"), 3);
}
