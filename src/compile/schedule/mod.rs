//! Streams, issue order, waits and memory.
//!
//! A policy gives each device step a stream, and may reorder the steps. Then the waits that
//! nothing implies are kept, and temporaries are placed under the order that results.

mod auto;
mod clock;
mod dag;
mod flow;
mod memory;
mod streams;
mod sweep;

use dag::{Dag, Streams, stream_count};

use crate::{
    Error, ErrorKind, Result,
    program::{Policy, Program, StepId, inverse},
};

/// A device's default number of hardware queues, and so the default cap of `auto`.
const HARDWARE_QUEUES: u32 = 8;
/// The most steps that `minimal` accepts.
const MINIMAL_STEPS: usize = 100_000;

/// Schedules a program that has its copies, by `program.settings`: reorders the steps and fills
/// in streams, waits, offsets, arenas and width.
pub(super) fn schedule(program: &mut Program) -> Result<()> {
    check_settings(program)?;
    let dag = Dag::of(program);
    program.width = streams::minimal::width(&dag);
    let (dag, streams, order) = assign_streams(program, dag);
    memory::place(program, &dag, &streams);

    let needed = memory::total(program.arenas);
    if let Some(limit) = program.settings.max_memory.filter(|&limit| needed > limit) {
        program.steps.iter_mut().for_each(|step| step.waits.clear());
        if let Some(order) = order {
            program.reorder(&inverse(&order));
        }
        memory::squeeze(program, &output_writers(program), limit, needed)?;
        assign_streams(program, Dag::of(program));
    } else if program.settings.policy == Policy::Minimal && program.settings.max_streams.is_none() {
        program.width = Some(program.streams);
    }

    if program.settings.max_streams.is_some_and(|cap| cap > HARDWARE_QUEUES) {
        log::warn!(
            "a device has {HARDWARE_QUEUES} hardware queues unless CUDA_DEVICE_MAX_CONNECTIONS \
             says otherwise, so streams beyond {HARDWARE_QUEUES} may hold each other up"
        );
    }
    Ok(())
}

fn check_settings(program: &Program) -> Result<()> {
    if program.settings.max_streams == Some(0) {
        return Err(Error::new(ErrorKind::Setting, "the cap on streams must be at least 1"));
    }
    let steps = program.steps.len();
    if program.settings.policy == Policy::Minimal && steps > MINIMAL_STEPS {
        let message = format!(
            "policy `minimal` takes at most {MINIMAL_STEPS} steps, and this graph has {steps}; \
             use `auto` or `dfs`"
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}

/// Fills in streams and waits. Returns them, with the new order of the steps if it changed.
fn assign_streams(program: &mut Program, mut dag: Dag) -> (Dag, Streams, Option<Vec<StepId>>) {
    let cap = program.settings.max_streams;
    let dfs = |program: &Program| streams::dfs::assign(&dag, &output_writers(program));
    let mut new_order = None;
    let mut streams = match program.settings.policy {
        Policy::Single => streams::single(&dag),
        Policy::PerBackend => streams::per_backend(program),
        Policy::Dfs => dfs(program),
        Policy::Minimal => streams::minimal::assign(&dag, &dfs(program)),
        Policy::Auto => {
            let choice = auto::choose(program, &dag, cap.unwrap_or(HARDWARE_QUEUES) as usize);
            choice.waits.iter().for_each(|&(early, late)| program[late].waits.push(early));
            program.reorder(&choice.order);
            dag = Dag::of(program);
            new_order.insert(choice.order).iter().map(|&step| choice.streams[step]).collect()
        }
    };
    if let Some(cap) = cap {
        streams::fold(&dag, &mut streams, cap as usize);
    }
    program.streams = stream_count(&streams) as u32;
    sweep::sweep(&dag, &streams, |now| {
        program[now.step].stream = streams[now.step];
        program[now.step].waits = now.waits.to_vec();
    });
    (dag, streams, new_order)
}

fn output_writers(program: &Program) -> Vec<StepId> {
    let writers = program.writers();
    program.outputs.iter().filter_map(|(_, tensor)| writers[tensor.index()]).collect()
}
