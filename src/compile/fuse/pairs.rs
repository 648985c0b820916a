//! Merges a step with the one that makes its first input, where their operators agree to that.

use crate::{
    ops::{FusionInputs, Instance},
    program::{Backend, Program, Step, StepId, TensorId, hazards::Overwrites},
};

/// A fused step stands where the later of the two stood, and keeps its name and outputs.
pub(in crate::compile) fn fuse_pairs(program: &mut Program) {
    if !program.settings.fusion {
        return;
    }
    let mut uses = vec![0u32; program.tensors.len()];
    let mut is_awaited = vec![false; program.steps.len()];
    for step in &program.steps {
        for tensor in &step.inputs {
            uses[tensor.index()] += 1;
        }
        for earlier in &step.after {
            is_awaited[earlier.index()] = true;
        }
    }
    for (_, tensor) in &program.outputs {
        uses[tensor.index()] += 1;
    }

    for (_, next) in program.states() {
        uses[next.index()] += 1;
    }
    let overwrites = Overwrites::of(program);
    let writers = program.writers();
    let mut stays = vec![true; program.steps.len()];
    for consumer in (0..program.steps.len()).map(StepId::new) {
        let Some(&between) = program[consumer].operands().first() else { continue };
        let Some(producer) = writers[between.index()] else { continue };
        let is_private = uses[between.index()] == 1
            && program[producer].outputs.len() == 1
            && program[producer].fallbacks().next().is_none()
            && !is_awaited[producer.index()];
        let (first, second) = (&program[producer], &program[consumer]);
        let is_overwritten = |&input: &TensorId| overwrites.over(program, input).next().is_some();
        let proposal = if !is_private {
            Err("others need it")
        } else if first.inputs.iter().any(is_overwritten) {
            Err("its input is overwritten, so it cannot be put off")
        } else {
            propose(program, first, second)
        };
        match proposal {
            Ok(fusion) => {
                log::trace!("`{}` takes over `{}`", second.name, first.name);
                absorb(program, producer, consumer, fusion);
                stays[producer.index()] = false;
            }
            // Arithmetic has its own pass, which may yet join them.
            Err(_) if second.builtin().is_some_and(|op| op.role().is_some()) => {}
            Err(reason) => log::trace!("`{}` leaves `{}` apart: {reason}", second.name, first.name),
        }
    }
    if stays.contains(&false) {
        program.retain_steps(&stays);
    }
}

struct Fusion {
    op: Instance,
    inputs: Vec<TensorId>,
    cost_us: f64,
}

/// The error says why not.
fn propose(program: &Program, producer: &Step, consumer: &Step) -> Result<Fusion, &'static str> {
    let (first, second) = producer.builtin().zip(consumer.builtin()).ok_or("one is external")?;
    if producer.backend != consumer.backend {
        return Err("their backends differ");
    }
    if !producer.runs_like(consumer) {
        return Err("their conditions, priorities or streams differ");
    }
    let inputs = FusionInputs { own: consumer.operands(), producers: producer.operands() };
    let rewrite = second.fuse(&**first, inputs).ok_or("their operators do not fuse")?;
    let op = program.parse(&rewrite).map_err(|_| "the fused operator refuses them")?;
    let on_device = consumer.backend == Backend::Gpu;
    // The fused step has the consumer's outputs, and its scratch, which can grow.
    if op.outputs() != second.outputs()
        || (op.scratch_bytes(on_device) > 0 && consumer.scratch.is_none())
    {
        return Err("the fused step would need other memory");
    }
    // Costs that the graph gives shrink by as much as the estimates do.
    let saving = op.cost_us(on_device) / (first.cost_us(on_device) + second.cost_us(on_device));
    let cost_us = (producer.cost_us + consumer.cost_us) * saving;
    Ok(Fusion { op, inputs: rewrite.inputs, cost_us })
}

fn absorb(program: &mut Program, producer: StepId, consumer: StepId, fusion: Fusion) {
    let Step { name, fused, after, .. } = program[producer].clone();
    let replaced = program.replace_operator(consumer, fusion.op, fusion.inputs);
    replaced.expect("its outputs keep their types");
    let step = &mut program[consumer];
    step.set_cost(fusion.cost_us);
    step.after.extend(after);
    step.after.sort_unstable();
    step.after.dedup();
    step.fused = [fused, vec![name], std::mem::take(&mut step.fused)].concat();
}
