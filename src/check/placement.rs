//! Tensors lie where their steps can reach them, and sums of sizes and costs cannot overflow.

use super::damaged;
use crate::{
    Result,
    program::{Backend, CopyKind, MAX_TOTAL_BYTES, Memory, Place, Program, Step, rules},
};

const HOST: &[Memory] = &[Memory::Host, Memory::Pinned];
const PINNED: &[Memory] = &[Memory::Pinned];
const DEVICE: &[Memory] = &[Memory::Device];

pub(super) fn prove(program: &Program) -> Result<()> {
    require!(program.total_bytes() <= MAX_TOTAL_BYTES, "the plan's tensors are too large together");
    require!(
        program.arenas.iter().all(|&bytes| bytes <= 2 * MAX_TOTAL_BYTES),
        "an arena is too large"
    );
    outputs_listed_once(program)?;
    for id in program.tensor_ids() {
        let (tensor, root) = (&program[id], &program[program.root(id)]);
        require!(
            tensor.memory == root.memory,
            "`{}` is not in the memory of `{}`",
            tensor.name,
            root.name
        );
    }
    for (state, next) in program.states() {
        let (name, value) = (&program[state].name, &program[next].name);
        require!(program.root(next) == state, "`{value}` is not where the state `{name}` is kept");
    }
    for step in &program.steps {
        let Step { name, cost_us, .. } = step;
        rules::cost(*cost_us).map_err(|fault| {
            damaged(format_args!("step `{name}` has the cost {cost_us:e}: {}", fault.message))
        })?;
        reaches_its_memory(program, step)?;
    }
    Ok(())
}

fn reaches_its_memory(program: &Program, step: &Step) -> Result<()> {
    let Step { name, backend, .. } = step;
    let (reads, writes) = match (step.copy(), backend) {
        (Some(CopyKind::Stage), _) => (HOST, PINNED),
        (Some(CopyKind::Download), _) => (DEVICE, PINNED),
        (_, Backend::Cpu) => (HOST, HOST),
        (_, Backend::Gpu) => (DEVICE, DEVICE),
        (_, Backend::Mixed) => (PINNED, DEVICE),
    };
    let operands = step.operands().iter().map(|&id| (&program[id], "read", reads));
    let when = step.when().map(|id| (&program[id], "test", HOST));
    let on_their_side = if writes == DEVICE { DEVICE } else { HOST };
    let otherwise = step.fallbacks().map(|(_, id)| (&program[id], "fall back on", on_their_side));
    let read = operands.chain(when).chain(otherwise);
    let falls_back = step.fallbacks().next().is_some();
    require!(step.copy().is_none() || !falls_back, "the copy `{name}` has an `otherwise`");
    let written = step.written().map(|id| (&program[id], "write", writes));
    for (tensor, verb, allowed) in read.chain(written) {
        require!(
            allowed.contains(&tensor.memory),
            "step `{name}`, with backend {backend:?}, cannot {verb} `{}` in {} memory",
            tensor.name,
            tensor.memory.name()
        );
    }
    Ok(())
}

fn outputs_listed_once(program: &Program) -> Result<()> {
    let mut listed = vec![false; program.tensors.len()];
    for (name, id) in &program.outputs {
        let root = program.root(*id);
        let is_placed = program[root].place == Place::Output && program.fills_root(*id);
        require!(is_placed, "output `{name}` is not placed as an output");
        require!(!listed[root.index()], "output `{name}` shares its tensor with another");
        listed[root.index()] = true;
    }
    for (tensor, listed) in program.tensors.iter().zip(listed) {
        let name = &tensor.name;
        require!(listed || tensor.place != Place::Output, "`{name}` is missing from the outputs");
    }
    Ok(())
}
