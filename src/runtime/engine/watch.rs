//! Threads that sleep until the device finishes something that the host is waiting for.
//!
//! Host callbacks would not do: they may not call CUDA, and never run after a fault. Events on
//! one stream finish in order, so with a thread for each stream none waits behind a slower one.

use std::{
    sync::{Arc, mpsc},
    thread::JoinHandle,
};

use super::{Engine, readiness::TaskInstance};
use crate::{
    Error, ErrorKind, Result,
    runtime::{executor::Executor, lower::TaskKind},
};

/// A device has eight hardware queues; further streams share a watcher.
const MOST_WATCHERS: usize = 8;

/// Creates the engine and its watchers, which end when it stops.
pub(super) fn start(executor: Executor) -> Result<(Arc<Engine>, Vec<JoinHandle<()>>)> {
    let mut watched = [false; MOST_WATCHERS];
    for (task, script) in executor.lowered.tasks.iter().zip(&executor.lowered.scripts) {
        if task.kind == TaskKind::Watch {
            watched[script.lead.index() % MOST_WATCHERS] = true;
        }
    }
    let count = if watched.contains(&true) { MOST_WATCHERS } else { 0 };
    let (senders, receivers): (_, Vec<_>) = (0..count).map(|_| mpsc::channel()).unzip();
    let engine = Engine::new(executor, senders);
    let mut threads = Vec::new();
    for (index, watches) in receivers.into_iter().enumerate() {
        if !watched[index] {
            continue;
        }
        let engine = Arc::downgrade(&engine);
        let serve = move || {
            for watch in watches {
                let Some(engine) = engine.upgrade() else { return };
                engine.watched(watch, await_device(&engine.executor, watch));
            }
        };
        let thread = std::thread::Builder::new().name(format!("sp-watch-{index}")).spawn(serve);
        threads.push(thread.map_err(|cause| {
            Error::new(ErrorKind::Limit, "cannot start a thread").caused_by(cause)
        })?);
    }
    Ok((engine, threads))
}

fn await_device(executor: &Executor, watch: TaskInstance) -> Result<()> {
    let done = executor.lowered.scripts[watch.task.index()].done;
    let (Some(gpu), Some(done)) = (&executor.allocator.gpu, done) else {
        unreachable!("a watch has an event on a GPU");
    };
    let _bound = gpu.context.bind()?;
    executor.slots[watch.slot.0].events[done.0].synchronize()
}
