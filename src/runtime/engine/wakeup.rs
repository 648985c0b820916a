//! What a caller sleeps on: a condition variable that a `fork` cannot spoil.
//!
//! parking_lot's links each sleeping thread into one table for the whole process. A child of `fork`
//! inherits those links but not the threads, and crashes once their memory is reused. Programs that
//! fork while a thread waits for a batch are common in Python, so this sleeps on the standard one.

use std::{
    sync::{
        Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::sync::{self, MutexGuard};

/// All calls are made under the one lock that `wait` is given.
#[derive(Default)]
pub(super) struct Wakeup {
    has_sleepers: AtomicBool,
    /// How often sleepers have been woken.
    count: Mutex<u64>,
    counted: Condvar,
    /// Stands in while interleavings are explored, which cannot schedule the others.
    explored: sync::Condvar,
}

impl Wakeup {
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        if sync::is_exploring() {
            return self.explored.wait(guard);
        }
        let count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = *count;
        self.has_sleepers.store(true, Relaxed);
        MutexGuard::unlocked(guard, || drop(self.counted.wait_while(count, |now| *now == seen)));
    }

    pub fn wait_timeout<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Duration) {
        let count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = *count;
        self.has_sleepers.store(true, Relaxed);
        let sleep = || drop(self.counted.wait_timeout_while(count, timeout, |now| *now == seen));
        MutexGuard::unlocked(guard, sleep);
    }

    pub fn notify_all(&self) {
        if sync::is_exploring() {
            self.explored.notify_all();
        } else if self.has_sleepers.load(Relaxed) {
            self.has_sleepers.store(false, Relaxed);
            *self.count.lock().unwrap_or_else(PoisonError::into_inner) += 1;
            self.counted.notify_all();
        }
    }
}
