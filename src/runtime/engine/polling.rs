//! What a caller can ask of the engine without working for it.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use super::{Engine, Started};
use crate::runtime::lower::TaskId;

impl Engine {
    /// Whether [`Self::wait`] would return at once.
    pub(super) fn has_finished(&self, iteration: Started) -> bool {
        let state = self.state.lock();
        match self.executor.is_poisoned() {
            true => state.running == 0,
            false => state.readiness.is_finished(iteration.slot),
        }
    }

    pub(super) fn has_finished_task(&self, iteration: Started, task: TaskId) -> bool {
        self.state.lock().readiness.is_task_finished(iteration.slot, task)
    }

    /// Succeeds if no task has been taken. The tasks still pass, with their waits and records, since
    /// the next iteration follows the one before through them.
    pub(super) fn cancel(&self, iteration: Started) -> bool {
        let state = self.state.lock();
        let is_untouched = state.readiness.is_untouched(iteration.slot);
        self.executor.slots[iteration.slot.0].is_cancelled.store(is_untouched, Relaxed);
        is_untouched
    }

    /// Changes whenever a task that writes an output, or an iteration, has finished.
    pub(super) fn news(&self) -> u64 {
        self.state.lock().news
    }

    /// Sleeps, unless there is news since `seen`. It may return early.
    pub(super) fn await_news(&self, seen: u64, timeout: Duration) {
        self.identity.note_caller();
        let mut state = self.state.lock();
        if state.news == seen {
            self.changed.wait_timeout(&mut state, timeout);
        }
    }
}
