//! The graph's nodes inside a step, with parameters as the graph gave them.

use super::words::{self, Name};
use crate::{
    ops::{
        Params, SALT, Value,
        fused::{self, FUSED, StoredNode},
        image::{Chain, ReadImages},
    },
    program::{Program, Step},
};

/// One node's share of a step.
pub(super) struct NodeWork<'a> {
    pub name: &'a str,
    pub op: &'a str,
    /// What it reads, for a node among fused arithmetic.
    pub operands: Vec<&'a str>,
    /// Names and values, without those that the compiler derives.
    pub params: Vec<(&'a str, String)>,
}

impl NodeWork<'_> {
    /// Each parameter as `name: value`.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        self.params.iter().map(|(name, value)| format!("{}: {value}", Name(name)))
    }

    /// `name: op(operands, parameters)`.
    pub fn summary(&self) -> String {
        let operands = self.operands.iter().map(|name| Name(name).to_string());
        format!(
            "{}: {}({})",
            Name(self.name),
            Name(self.op),
            words::list(operands.chain(self.arguments()))
        )
    }
}

/// The step's own operator and parameters. Those of a fused step are in [`fused`].
pub(super) fn own<'a>(program: &'a Program, step: &'a Step) -> NodeWork<'a> {
    let (op, derived) =
        if step.is_source() { ReadImages::AS_IN_A_GRAPH } else { (step.op(), &[][..]) };
    let is_fused = fused_chain(step).is_some() || fused_arithmetic(step).is_some();
    let params = if is_fused { Vec::new() } else { given(program, step, step.params(), derived) };
    NodeWork { name: &step.name, op, operands: Vec::new(), params }
}

/// The nodes that a fused step does, in order, its own last. Empty for any other step.
pub(super) fn fused<'a>(program: &'a Program, step: &'a Step) -> Vec<NodeWork<'a>> {
    let names = step.fused.iter().chain([&step.name]);
    if let Some(nodes) = fused_arithmetic(step) {
        let inputs = step.operands().iter().map(|&id| &program[id].name);
        let values: Vec<&String> = inputs.chain(names.clone()).collect();
        let work = |(name, node): (&'a String, StoredNode<'a>)| NodeWork {
            name,
            op: node.op,
            operands: node.inputs.iter().map(|&value| values[value].as_str()).collect(),
            params: given(program, step, node.params, &[]),
        };
        return names.zip(nodes).map(work).collect();
    }
    let Some(chain) = fused_chain(step) else { return Vec::new() };
    let work = |(name, (op, params)): (&'a String, _)| NodeWork {
        name,
        op,
        operands: Vec::new(),
        params: given(program, step, params, &[]),
    };
    names.zip(chain.stages()).map(work).collect()
}

/// The operator of a fused step, where that has a stage for each of its nodes.
fn fused_chain(step: &Step) -> Option<&Chain> {
    let chain = step.builtin().filter(|op| op.builtin().internal)?.downcast::<Chain>()?;
    (chain.stages().len() == step.fused.len() + 1).then_some(chain)
}

/// The nodes of a step of `fused`, where it has a name for each.
fn fused_arithmetic(step: &Step) -> Option<Vec<StoredNode<'_>>> {
    let op = step.builtin().filter(|op| op.builtin().name == FUSED.name)?;
    fused::stored_nodes(op.params()).filter(|nodes| nodes.len() == step.fused.len() + 1)
}

fn given<'a>(
    program: &Program,
    step: &Step,
    params: &'a Params,
    derived: &[&str],
) -> Vec<(&'a str, String)> {
    let is_builtin = step.builtin().is_some();
    let is_derived = |name: &str| is_builtin && (name == SALT || derived.contains(&name));
    let text = |value: &Value| {
        let tensor = value.as_input().filter(|_| is_builtin).and_then(|at| step.inputs.get(at));
        tensor.map_or_else(|| value.to_string(), |&id| Name(&program[id].name).to_string())
    };
    let shown = params.iter().filter(|(name, _)| !is_derived(name));
    shown.map(|(name, value)| (name.as_str(), text(value))).collect()
}
