//! What a user's operator, and its factory, can see of its node.

use std::sync::{Arc, Mutex};

use streamplan::{
    BoxError, DeviceOperator, DeviceStep, Graph, HostOperator, HostStep, Inputs, Node, Runtime,
    Target,
};

use crate::{builder, options};

const GRAPH: &str = r#"(
    dims: [(name: "n", max: 4)],
    inputs: [(name: "x", dtype: U8, shape: ["n", 3])],
    nodes: [(name: "y", op: "test.look", backend: Mixed, inputs: ["x"],
             outputs: [(name: "y", dtype: F32, shape: ["n"])])],
    outputs: ["y"],
)"#;

/// Writes down what it is shown.
#[derive(Clone, Default)]
struct Notes(Arc<Mutex<Vec<String>>>);

impl Notes {
    fn add(&self, note: String) {
        self.0.lock().unwrap().push(note);
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    fn for_node(&self, node: &Node) -> Result<Self, BoxError> {
        for tensor in [node.input(0)?, node.output(0)?] {
            let dims: Vec<_> = tensor.shape().iter().map(|dim| (dim.name(), dim.max())).collect();
            self.add(format!("{} {dims:?}", tensor.dtype()));
        }
        self.add(node.input(1).unwrap_err().to_string());
        self.add(node.output(1).unwrap_err().to_string());
        Ok(self.clone())
    }
}

impl HostOperator for Notes {
    fn run(&mut self, step: &HostStep) -> Result<(), BoxError> {
        self.add(format!("{:?} of {}", step.input_shape(0)?, step.input::<u8>(0)?.len()));
        assert!(format!("{step:?}").contains(r#"name: "y""#));
        Ok(())
    }
}

impl DeviceOperator for Notes {
    fn launch(&mut self, step: &DeviceStep) -> Result<(), BoxError> {
        self.add(format!("{:?} of {}", step.input_shape(0)?, step.host_input::<u8>(0)?.len()));
        assert!(step.input_shape(1).is_err());
        assert!(format!("{step:?}").contains(r#"name: "y""#));
        Ok(())
    }
}

fn runtime(target: Target, notes: &Notes) -> Runtime {
    let plan = Graph::parse(GRAPH).unwrap().compile(&options()).unwrap();
    let (on_host, on_device) = (notes.clone(), notes.clone());
    let builder =
        builder(&plan, target).host_operator("test.look", move |node| on_host.for_node(node));
    // SAFETY: it queues no work.
    let builder =
        unsafe { builder.device_operator("test.look", move |node| on_device.for_node(node)) };
    builder.build().unwrap()
}

fn a_factory_sees_its_nodes_types_and_shapes(target: Target) {
    let notes = Notes::default();
    runtime(target, &notes);
    let expected = [
        r#"U8 [(Some("n"), 4), (None, 3)]"#,
        r#"F32 [(Some("n"), 4)]"#,
        "there is no input 1: the node has 1",
        "there is no output 1: the node has 1",
    ];
    assert_eq!(notes.take(), expected);
}

fn a_mixed_operator_sees_each_iterations_shapes(target: Target) {
    let notes = Notes::default();
    let mut runtime = runtime(target, &notes);
    notes.take();
    for n in [2, 4, 1] {
        runtime.run(Inputs::new().host("x", &[n, 3], &vec![0u8; 3 * n])).unwrap();
    }
    assert_eq!(notes.take(), ["[2, 3] of 6", "[4, 3] of 12", "[1, 3] of 3"]);
}

conformance![
    a_factory_sees_its_nodes_types_and_shapes,
    a_mixed_operator_sees_each_iterations_shapes,
];
