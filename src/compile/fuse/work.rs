//! What one step would do in place of several, and whether that is allowed and cheaper.

use super::dependencies::Dependencies;
use crate::{
    ops::{Node, NodeList, Op, Role, fused},
    program::{Backend, Program, StepId, TensorId},
};

/// What a step costs besides its work: on the host, and on the device.
const START_US: [f64; 2] = [0.3, 2.0];
/// The least that the host spends to make an element again.
const REPEAT_NS: f64 = 0.05;

pub(super) struct Work {
    /// In the program's order.
    pub members: Vec<StepId>,
    pub list: NodeList,
    /// The tensor that each value of the list is.
    pub tensors: Vec<TensorId>,
    pub cost_us: f64,
}

impl Work {
    /// The error says why there is no such step.
    pub fn new(graph: &Dependencies, members: Vec<StepId>) -> Result<Self, &'static str> {
        let program = graph.program;
        let backend = program[members[0]].backend;
        if members.iter().any(|&member| program[member].backend != backend) {
            return Err("their backends differ");
        }
        if members.iter().any(|&member| !program[member].runs_like(&program[members[0]])) {
            return Err("their conditions, priorities or streams differ");
        }
        check_fallbacks(graph, &members)?;
        let (list, tensors) = list_nodes(graph, &members)?;
        let mut work = Self { members, list, tensors, cost_us: 0.0 };
        let overwritten = work.put_overwriter_first(program)?;
        let op = fused::build(&work.list)?;
        let works_in_place = |&input: &usize| op.works_in_place(input);
        if !overwritten.iter().all(works_in_place) {
            return Err("it could not write a state in place");
        }
        let on_device = backend == Backend::Gpu;
        if work.repeated_us() > START_US[usize::from(on_device)] {
            return Err("costly work would be repeated under a broadcast");
        }
        work.cost_us = work.cost(program, &*op, on_device)?;
        Ok(work)
    }

    /// Refuses members that have more nodes, inputs or outputs than elementwise code has room for.
    pub fn check_counts(graph: &Dependencies, members: &[StepId]) -> Result<(), &'static str> {
        let (mut inputs, mut instructions, mut outputs) = (Vec::new(), 0, 0);
        for &member in members {
            let step = &graph.program[member];
            for &input in step.operands() {
                let is_made_here = graph.writer(input).is_some_and(|it| members.contains(&it));
                if !is_made_here && !inputs.contains(&input) {
                    inputs.push(input);
                }
            }
            instructions += usize::from(matches!(graph.role(member), Some(Role::Elementwise(_))));
            outputs += usize::from(graph.is_needed_outside(step.outputs[0], members));
        }
        fused::check_counts(inputs.len(), instructions, outputs)
    }

    /// Only output 0 can be written over an input. Returns the inputs that it must be written over.
    fn put_overwriter_first(&mut self, program: &Program) -> Result<Vec<usize>, &'static str> {
        let mut overwritten = Vec::new();
        for position in 0..self.list.outputs.len() {
            let root = program.root(self.tensors[self.list.outputs[position]]);
            let shares = |&input: &usize| program.root(self.tensors[input]) == root;
            let inputs: Vec<usize> = (0..self.list.inputs).filter(shares).collect();
            if inputs.is_empty() {
                continue;
            }
            let is_whole = |&input: &usize| program.fills_root(self.tensors[input]);
            if !overwritten.is_empty() || !inputs.iter().all(is_whole) {
                return Err("it could not write a state in place");
            }
            self.list.outputs.swap(0, position);
            overwritten = inputs;
        }
        Ok(overwritten)
    }

    /// The host's time for making values again wherever they are broadcast. It counts for a GPU's
    /// steps too, since the CPU may run those.
    fn repeated_us(&self) -> f64 {
        let list = &self.list;
        let mut made: Vec<u64> = list.types.iter().map(|ty| ty.max_elements()).collect();
        let mut ns = 0.0;
        for (position, node) in list.nodes.iter().enumerate().rev() {
            let Some(Role::Elementwise(work)) = node.role else { continue };
            let value = list.inputs + position;
            let again = made[value] - list.types[value].max_elements();
            ns += again as f64 * (REPEAT_NS + f64::from(work.host_ns));
            for &input in &node.inputs {
                made[input] = made[input].max(made[value]);
            }
        }
        ns / 1e3
    }

    /// What the graph states beyond the estimates is taken for work that fusion does not save.
    fn cost(&self, program: &Program, op: &dyn Op, on_device: bool) -> Result<f64, &'static str> {
        let (mut stated, mut estimated, mut beyond) = (0.0, 0.0, 0.0);
        for step in self.members.iter().map(|&member| &program[member]) {
            let estimate = step.builtin().map_or(0.0, |op| op.cost_us(on_device));
            stated += step.cost_us;
            estimated += estimate;
            // Steps have their estimates rounded to this.
            if step.cost_us > estimate + 1e-3 {
                beyond += step.cost_us - estimate;
            }
        }
        let estimate = op.cost_us(on_device);
        if estimate > estimated {
            return Err("one step would be slower");
        }
        Ok((f64::min(estimate + beyond, stated) * 1e3).round() / 1e3)
    }
}

/// A skipped step writes its outputs in any order, so none may be, or lie on, another's `otherwise`.
fn check_fallbacks(graph: &Dependencies, members: &[StepId]) -> Result<(), &'static str> {
    let program = graph.program;
    for (output, otherwise) in members.iter().flat_map(|&member| program[member].fallbacks()) {
        let mut others = members.iter().map(|&member| program[member].outputs[0]);
        if others.any(|it| it != output && program.root(it) == program.root(otherwise)) {
            return Err("one falls back on bytes that another writes");
        }
    }
    Ok(())
}

/// The members as nodes, with a `reshape` for each view that lies between them.
fn list_nodes(
    graph: &Dependencies,
    members: &[StepId],
) -> Result<(NodeList, Vec<TensorId>), &'static str> {
    let program = graph.program;
    let all_inputs = || members.iter().flat_map(|&member| program[member].operands());
    let mut tensors = Vec::new();
    for &input in all_inputs() {
        let is_made_here = graph.writer(input).is_some_and(|writer| members.contains(&writer));
        if !is_made_here && !tensors.contains(&input) {
            tensors.push(input);
        }
    }
    let (inputs, mut nodes, mut outputs) = (tensors.len(), Vec::new(), Vec::new());
    for &member in members {
        let step = &program[member];
        let value_of = |input| tensors.iter().position(|other| other == input);
        let operands = step.operands().iter().map(value_of).collect::<Option<_>>();
        let operands = operands.ok_or("it reads a part of a value that it makes")?;
        let op = step.builtin().expect("only built-ins have a role").clone();
        nodes.push(Node { op, role: graph.role(member).cloned(), inputs: operands });
        let (value, output) = (tensors.len(), step.outputs[0]);
        tensors.push(output);
        let is_needed = graph.is_needed_outside(output, members);
        if is_needed {
            outputs.push(value);
        }
        for (view, op) in graph.reshapes(output) {
            if !is_needed || all_inputs().any(|input| input == view) {
                nodes.push(Node { op: op.clone(), role: None, inputs: vec![value] });
                tensors.push(*view);
            }
        }
    }
    // The step is named after its last node.
    outputs.rotate_right(1);
    let types = tensors.iter().map(|&id| program[id].ty.clone()).collect();
    Ok((NodeList { inputs, types, nodes, outputs }, tensors))
}
