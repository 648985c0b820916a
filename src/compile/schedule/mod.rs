//! Streams, issue order, waits and memory.
//!
//! A policy gives each device step a stream, and may reorder the steps. Then the waits that
//! nothing implies are kept, and temporaries are placed under the order that results.

mod auto;
mod clock;
mod dag;
mod flow;
mod memory;
mod reduction;
mod streams;
mod sweep;
mod urgency;

use auto::HARDWARE_QUEUES;
use dag::{Dag, Streams, output_writers, stream_count};
pub(crate) use memory::least_arenas;
use sweep::Sweep;

use crate::{
    Error, ErrorKind, Result,
    program::{Policy, Program, StepId, inverse},
};

/// The most steps that `minimal` accepts.
const MINIMAL_STEPS: usize = 100_000;

/// Schedules a program that has its copies, by `program.settings`: reorders the steps and fills
/// in streams, waits, offsets, arenas and width.
pub(super) fn schedule(program: &mut Program) -> Result<()> {
    check_settings(program)?;
    let dag = Dag::of(program);
    let settings = &program.settings;
    // Uncapped, `minimal` uses as many streams as the graph is wide.
    let finds_width = settings.policy == Policy::Minimal
        && settings.max_streams.is_none()
        && program.steps.iter().all(|step| step.pinned.is_none());
    let needs_width = !finds_width || settings.max_memory.is_some();
    program.width = if needs_width { streams::minimal::width(&dag) } else { None };
    log::debug!("{} steps, {} edges", dag.len(), dag.edge_count());

    let (dag, streams, order) = assign_streams(program, dag);
    let sweep = Sweep::new(&dag, &streams);
    if let Err(needed) = memory::place(program, &sweep) {
        for step in &mut program.steps {
            step.waits.clear();
        }
        if let Some(order) = &order {
            program.reorder(&inverse(order));
        }
        memory::squeeze(program, order, needed)?;
        let (dag, streams, _) = assign_streams(program, Dag::of(program));
        store_streams_and_waits(program, &Sweep::new(&dag, &streams));
    } else {
        store_streams_and_waits(program, &sweep);
        if finds_width {
            program.width = Some(program.streams);
        }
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
    if let Some(cap) = program.settings.max_streams
        && let Some(step) = program.steps.iter().find(|it| it.pinned.is_some_and(|it| it.0 >= cap))
    {
        let message = format!("node `{}` is pinned to a stream past the cap of {cap}", step.name);
        return Err(Error::new(ErrorKind::Setting, message));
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

/// Runs the policy. If it reorders the steps, their new order is returned too.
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
            let choice =
                urgency::choose_by_priority(program, &dag, cap.unwrap_or(HARDWARE_QUEUES) as usize);
            for &(early, late) in &choice.waits {
                program[late].waits.push(early);
            }
            program.reorder(&choice.order);
            dag = Dag::of(program);
            let streams = choice.order.iter().map(|&step| choice.streams[step]).collect();
            new_order = Some(choice.order);
            streams
        }
    };
    if let Some(cap) = cap {
        streams::fold(&dag, &mut streams, cap as usize);
    }
    streams::pinned::apply(program, &mut streams);
    if let Some(order) = urgency::urgent_first(program, &dag) {
        program.reorder(&order);
        dag = Dag::of(program);
        streams = order.iter().map(|&step| streams[step]).collect();
        new_order = Some(match new_order {
            Some(first) => order.iter().map(|step| first[step.index()]).collect(),
            None => order,
        });
    }
    debug_assert!(dag.steps().all(|step| streams[step].is_some() == dag.on_device[step]));
    log::debug!("policy `{}` uses {} streams", program.settings.policy, stream_count(&streams));
    (dag, streams, new_order)
}

fn store_streams_and_waits(program: &mut Program, sweep: &Sweep) {
    program.streams = stream_count(sweep.streams) as u32;
    let mut kept = 0;
    for step in sweep.dag.steps() {
        let (stream, waits) = (sweep.streams[step], sweep.waits(step));
        match stream {
            Some(stream) => log::trace!("`{}` runs on stream {}", program[step].name, stream.0),
            None => log::trace!("`{}` runs on the host", program[step].name),
        }
        for &wait in waits {
            log::trace!("`{}` waits for `{}`", program[step].name, program[wait].name);
        }
        kept += waits.len();
        program[step].stream = stream;
        program[step].waits = waits.to_vec();
    }
    log::debug!("{kept} of {} edges need a wait", sweep.dag.edge_count());
}
