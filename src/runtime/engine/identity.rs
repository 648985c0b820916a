//! Tells whether a runtime is waiting for the present thread, which then must not wait for it.
//!
//! It is, if the thread works for one of its steps. It also is if the thread works for a runtime
//! that one of its steps runs, and so on inwards.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;

use crate::pool::{Owner, RuntimeId};

/// For each runtime that is run from a step, the runtime that last did so.
static OUTER_RUNTIMES: Mutex<BTreeMap<RuntimeId, RuntimeId>> = Mutex::new(BTreeMap::new());

pub(super) struct Identity {
    id: RuntimeId,
    /// A copy of its entry in [`OUTER_RUNTIMES`], or 0, which spares that lock.
    outer: AtomicU64,
}

impl Identity {
    pub fn new() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { id: RuntimeId::MIN.saturating_add(MADE.fetch_add(1, Relaxed)), outer: 0.into() }
    }

    pub fn owner(&self, sequence: u64) -> Owner {
        Owner { runtime: self.id, sequence, is_deferred: false }
    }

    /// Called by each thread that starts or waits for an iteration.
    #[inline]
    pub fn note_caller(&self) {
        if let Some(Owner { runtime: outer, .. }) = Owner::of_this_thread()
            && outer != self.id
            && self.outer.swap(outer.get(), Relaxed) != outer.get()
        {
            OUTER_RUNTIMES.lock().insert(self.id, outer);
        }
    }

    pub fn waits_for_this_thread(&self) -> bool {
        let Some(Owner { mut runtime, .. }) = Owner::of_this_thread() else { return false };
        let outer_runtimes = OUTER_RUNTIMES.lock();
        // Runtimes that have run each other form a cycle, hence the bound.
        for _ in 0..outer_runtimes.len() {
            match outer_runtimes.get(&runtime) {
                Some(&outer) if runtime != self.id => runtime = outer,
                _ => break,
            }
        }
        runtime == self.id
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        if *self.outer.get_mut() != 0 {
            OUTER_RUNTIMES.lock().remove(&self.id);
        }
    }
}
