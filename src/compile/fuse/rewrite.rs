//! Replaces each group with one step, which has the name of its last node.

use super::work::Work;
use crate::{
    ops::{Rewrite, fused},
    program::{Operator, Program, StepId, TensorId},
};

pub(super) fn apply(program: &mut Program, works: Vec<Work>, order: &[StepId]) {
    if works.is_empty() {
        return;
    }
    let mut done_by: Vec<StepId> = program.step_ids().collect();
    let mut tensors = vec![true; program.tensors.len()];
    for work in &works {
        let last = merge(program, work);
        for member in &work.members {
            done_by[member.index()] = last;
        }
        // A result that is not written goes, and its views with it.
        let list = &work.list;
        for (value, node) in (list.inputs..).zip(&list.nodes) {
            let owner = if node.is_reshape() { node.inputs[0] } else { value };
            tensors[work.tensors[value].index()] = list.outputs.contains(&owner);
        }
    }
    for id in program.step_ids() {
        let step = &mut program[id];
        let has_moved = |earlier: &StepId| done_by[earlier.index()] != *earlier;
        if !step.fused.is_empty() || step.after.iter().any(has_moved) {
            let after = &mut step.after;
            *after =
                after.iter().map(|step| done_by[step.index()]).filter(|&it| it != id).collect();
            after.sort_unstable();
            after.dedup();
        }
    }
    let steps: Vec<bool> = order.iter().map(|&step| done_by[step.index()] == step).collect();
    program.reorder(order);
    program.retain(&steps, &tensors);
}

/// Gives the last member all the work, and returns it.
fn merge(program: &mut Program, work: &Work) -> StepId {
    let Work { members, list, tensors, cost_us } = work;
    let inputs = tensors[..list.inputs].to_vec();
    let rewrite = Rewrite { builtin: &fused::FUSED, params: fused::params(list), inputs };
    let op = program.parse(&rewrite).expect("it was built from the same list");

    let mut steps = members.iter().map(|&member| &program[member]);
    let mut names = Vec::new();
    for (node, &tensor) in list.nodes.iter().zip(&tensors[list.inputs..]) {
        // A view's step is gone by now, but its tensor has the node's name.
        let step = if node.is_reshape() { None } else { steps.next() };
        names.push(step.map_or(&program[tensor].name, |step| &step.name).clone());
    }
    names.pop();
    let after = members.iter().flat_map(|&member| program[member].after.clone()).collect();

    let outputs: Vec<_> = list.outputs.iter().map(|&value| tensors[value]).collect();
    let fallback = |output: &TensorId| {
        let mut all = members.iter().flat_map(|&member| program[member].fallbacks());
        all.find(|(own, _)| own == output).map(|(_, otherwise)| otherwise)
    };
    let otherwise: Vec<_> = outputs.iter().map(fallback).collect();

    let last = members[members.len() - 1];
    let step = &mut program[last];
    (step.operator, step.outputs) = (Operator::Builtin(op), outputs);
    step.set_operands(rewrite.inputs);
    if let Some(when) = step.when() {
        step.set_condition(when, &otherwise);
    }
    (step.fused, step.after) = (names, after);
    step.set_cost(*cost_us);
    last
}
