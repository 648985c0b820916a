//! Threads that sleep until the device finishes something that the host is waiting for.
//!
//! Host callbacks would not do: they may not call CUDA, and never run after a fault. Events on
//! one stream finish in order, so with a thread for each stream none waits behind a slower one.

use std::{
    sync::{Arc, mpsc},
    thread::JoinHandle,
};

use super::{engine::Engine, lower::TaskKind, machine::Machine, readiness::Ticket};
use crate::{Error, ErrorKind, Result};

/// A device has eight hardware queues; further streams share a watcher.
const MOST_WATCHERS: usize = 8;

/// Creates the engine and its watchers, which end when it stops.
pub(super) fn start(machine: Machine) -> Result<(Arc<Engine>, Vec<JoinHandle<()>>)> {
    let mut watched = [false; MOST_WATCHERS];
    for (task, script) in machine.lowered.tasks.iter().zip(&machine.lowered.scripts) {
        if task.kind == TaskKind::Watch {
            watched[script.lead.index() % MOST_WATCHERS] = true;
        }
    }
    let count = if watched.contains(&true) { MOST_WATCHERS } else { 0 };
    let (senders, receivers): (_, Vec<_>) = (0..count).map(|_| mpsc::channel()).unzip();
    let engine = Engine::new(machine, senders);
    let threads = receivers.into_iter().enumerate().filter(|&(index, _)| watched[index]).map(
        |(index, tickets)| {
            let engine = Arc::downgrade(&engine);
            std::thread::Builder::new().name(format!("sp-watch-{index}")).spawn(move || {
                for ticket in tickets {
                    let Some(engine) = engine.upgrade() else { return };
                    engine.watched(ticket, await_device(&engine.machine, ticket));
                }
            })
        },
    );
    let threads = threads.collect::<std::io::Result<_>>();
    let failed = |cause| Error::new(ErrorKind::Limit, "cannot start a thread").caused_by(cause);
    Ok((engine, threads.map_err(failed)?))
}

fn await_device(machine: &Machine, ticket: Ticket) -> Result<()> {
    let done = machine.lowered.scripts[ticket.task.index()].done;
    let Some((gpu, done)) = machine.allocator.gpu.as_ref().zip(done) else { return Ok(()) };
    let _bound = gpu.context.bind()?;
    machine.slots[ticket.slot.0].events[done.0].synchronize()
}
