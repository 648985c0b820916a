//! Ordering and memory safety.
//!
//! The runtime promises two things: a step starts after the one before it on its stream, and
//! after those in its `waits`. A plan is safe if that alone settles every race.
//!
//! So we list each ordering constraint: "these steps must finish before that one starts". A step
//! must follow the writers of its inputs and its `after` list. When it writes bytes, it must
//! also follow every use of the tensor that held them last, and of its views there; tensors that held them earlier
//! were covered when that one was written. Then we look for a path of stream order and waits that
//! meets each constraint. One constraint without a path, and the plan is refused.
//!
//! A state's bytes are held, when an iteration starts, by what the last one left there. So the same
//! rules give constraints from one iteration to the next, and their paths may also take one edge of
//! `waits_previous`. Two iterations stand for all, since each writes the same bytes.
//!
//! Nothing here knows how the plan was made.

mod constraints;
mod reachability;
mod views;

use reachability::Reachability;

use crate::{
    Error, ErrorKind, Result, limits,
    program::{Backend, Place, Program, StepId},
};

/// Proves streams, waits and offsets safe, in a program whose dataflow is proved: ids are in
/// range, types are within limits, and each arena tensor and output has exactly one writer.
pub(super) fn prove(program: &Program) -> Result<()> {
    check_streams(program)?;
    check_waits(program)?;
    check_offsets(program)?;
    let constraints = constraints::collect(program).map_err(unsafe_plan)?;
    if let Some(race) = Reachability::new(program).first_race(&constraints) {
        return refuse(race.describe(program));
    }
    log::debug!("all {} ordering constraints hold", constraints.list.len());
    Ok(())
}

fn refuse(message: String) -> Result<()> {
    Err(unsafe_plan(message))
}

fn unsafe_plan(message: String) -> Error {
    Error::new(ErrorKind::Plan, format!("the plan is unsafe: {message}"))
}

fn check_streams(program: &Program) -> Result<()> {
    let declared = program.streams as usize;
    // With more streams than steps, one of the first few is already idle.
    let mut used = vec![false; declared.min(program.steps.len() + limits::STREAMS + 1)];
    // A pinned step keeps its number, whatever is left below it.
    let highest_pin = program.steps.iter().filter_map(|step| step.pinned).max();
    for used in used.iter_mut().take(highest_pin.map_or(0, |stream| stream.index())) {
        *used = true;
    }
    for step in &program.steps {
        let name = &step.name;
        match (step.stream, step.backend == Backend::Cpu) {
            (None, true) => {}
            (None, false) => return refuse(format!("device step `{name}` has no stream")),
            (Some(_), true) => return refuse(format!("host step `{name}` has a stream")),
            (Some(stream), false) if stream.index() >= declared => {
                let stream = stream.0;
                return refuse(format!(
                    "step `{name}` is on stream {stream}, but the plan declares {declared}"
                ));
            }
            (Some(stream), false) => {
                if let Some(used) = used.get_mut(stream.index()) {
                    *used = true;
                }
            }
        }
    }
    match used.iter().position(|used| !used) {
        Some(idle) => {
            refuse(format!("it declares {declared} streams, but no step is on stream {idle}"))
        }
        None => Ok(()),
    }
}

fn check_waits(program: &Program) -> Result<()> {
    for (index, step) in program.steps.iter().enumerate() {
        if let Some(late) = step.waits.iter().find(|&&wait| wait >= StepId::new(index)) {
            let other = program.steps.get(late.index()).map_or("?", |other| &other.name);
            let name = &step.name;
            return refuse(format!(
                "step `{name}` waits for step `{other}`, which is not issued before it"
            ));
        }
    }
    Ok(())
}

fn check_offsets(program: &Program) -> Result<()> {
    for (tensor, alignment) in program.tensors.iter().zip(program.root_alignments()) {
        let Place::Arena(offset) = tensor.place else { continue };
        let (name, bytes) = (&tensor.name, tensor.ty.bytes());
        let arena = program.arenas[tensor.memory as usize];
        if offset % alignment != 0 {
            return refuse(format!(
                "tensor `{name}` is at offset {offset}, which is not a multiple of {alignment}"
            ));
        }
        if offset.checked_add(bytes).is_none_or(|end| end > arena) {
            return refuse(format!(
                "tensor `{name}`, {bytes} bytes at offset {offset}, ends past its arena of {arena}"
            ));
        }
    }
    Ok(())
}
