//! Drops what nothing needs, and settles where constants and weights live.

use super::{syntax::GraphFile, translate::Translated};
use crate::{
    ops::BATCH,
    program::{Backend, Memory, Place},
};

/// Drops dead steps and unused tensors, and returns the nodes that were dropped.
pub(super) fn prune(graph: &GraphFile, translated: &mut Translated) -> Vec<usize> {
    let Translated { program, nodes, .. } = translated;
    let mut needed = vec![false; program.tensors.len()];
    let mut read_on_host = needed.clone();
    for &(_, id) in &program.outputs {
        (needed[id.index()], read_on_host[id.index()]) = (true, true);
    }
    for (state, next) in program.states() {
        (needed[state.index()], needed[next.index()]) = (true, true);
        read_on_host[next.index()] |= program[state].memory != Memory::Device;
    }
    let mut live = vec![false; program.steps.len()];
    for (index, step) in program.steps.iter().enumerate().rev() {
        live[index] |= step.outputs.is_empty()
            || nodes[index].is_some_and(|node| graph.nodes[node].keep)
            || step.outputs.iter().any(|id| needed[id.index()]);
        if live[index] {
            for earlier in &step.after {
                live[earlier.index()] = true;
            }
            for id in step.tensors() {
                needed[id.index()] = true;
                read_on_host[id.index()] |= step.backend != Backend::Gpu || step.when() == Some(id);
            }
        }
    }
    // A constant or a weight that only the GPU reads is uploaded once, and not in each iteration.
    let constants = graph.constants.iter().map(|constant| constant.device);
    let devices = constants.chain(graph.weights.iter().map(|_| None));
    for (id, device) in (graph.inputs.len()..).zip(devices) {
        if device.is_none() && !read_on_host[id] {
            program.tensors[id].memory = Memory::Device;
        }
    }
    for (tensor, needed) in program.tensors.iter().zip(&mut needed) {
        *needed |= tensor.place == Place::Input;
    }
    program.retain(&live, &needed);
    // An undeclared `batch` is the source's, and goes with it.
    if program.dims.len() > graph.dims.len()
        && !program.tensors.iter().any(|it| it.ty.has_dim(BATCH))
    {
        program.dims.pop();
    }
    let mut dropped: Vec<_> =
        nodes.iter().zip(&live).filter_map(|(node, live)| node.filter(|_| !live)).collect();
    *nodes = nodes.iter().zip(live).filter(|&(_, live)| live).map(|(&node, _)| node).collect();
    dropped.sort_unstable();
    dropped
}
