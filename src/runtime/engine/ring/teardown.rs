//! Stopping a runtime, after a fault or when it is dropped.

use std::{
    collections::VecDeque,
    mem::{self, ManuallyDrop},
    sync::Arc,
    thread::JoinHandle,
};

use super::{Pending, Ring};
use crate::{
    Error, ErrorKind,
    runtime::{engine::Engine, lasting::StateUser},
    sync,
    user_code::{self, guarded_log},
};

/// Poisons the runtime, and returns only when nothing uses any iteration's memory.
pub(super) fn halt(engine: &Engine, cause: Error) -> Error {
    let poison = engine.executor.poison(cause);
    engine.stop();
    engine.executor.drain();
    engine.executor.spread_failure();
    poison
}

impl Drop for Ring {
    fn drop(&mut self) {
        // Stopping halfway would lose a state that others still want.
        if self.executor().guard.state.is_shared() && !self.engine.identity.waits_for_this_thread()
        {
            let _ = Arc::clone(&self.engine).hand_over(&|_, stream| stream.synchronize());
        }
        let cause =
            self.executor().poison(Error::new(ErrorKind::Poisoned, "the runtime was dropped"));
        let teardown = Teardown {
            // SAFETY: never used again.
            engine: unsafe { ManuallyDrop::take(&mut self.engine) },
            watchers: mem::take(&mut self.watchers),
            pending: mem::take(&mut self.pending),
        };
        if !teardown.engine.identity.waits_for_this_thread() {
            return teardown.free(cause);
        }
        // A step cannot wait for its own end. If no other thread can be had, its memory must leak.
        let teardown = ManuallyDrop::new(teardown);
        let free = move || ManuallyDrop::into_inner(teardown).free(cause);
        if let Err(why) = sync::spawn_detached("sp-drop", free) {
            guarded_log!(Warn, "a runtime that was dropped in its own step is never freed: {why}");
        }
    }
}

/// What the steps of a dropped runtime may still be using.
struct Teardown {
    engine: Arc<Engine>,
    watchers: Vec<JoinHandle<()>>,
    pending: VecDeque<Pending>,
}

impl Teardown {
    fn free(self, cause: Error) {
        let Self { engine: mut shared, watchers, pending } = self;
        halt(&shared, cause);
        for watcher in watchers {
            let _ = watcher.join();
        }
        // Workers are on their way out. Waiting means that operators and memory go here and now.
        let mut engine = loop {
            match Arc::try_unwrap(shared) {
                Ok(engine) => break engine,
                Err(still_shared) => shared = still_shared,
            }
            sync::yield_now();
        };
        // In the order of the executor's fields, but each operator by itself: if they were dropped
        // together, a second panic would abort the process.
        engine.executor.slots.clear();
        for routine in engine.executor.routines.drain(..) {
            user_code::discard(routine);
        }
        drop(engine);
        drop(pending);
    }
}
