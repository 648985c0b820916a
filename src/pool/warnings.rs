//! The pool's warnings. They arise under its locks, which a logger that calls back into this crate
//! would wait for. So they are queued, and logged once no lock is held.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;

use crate::user_code::guarded_log;

struct Warnings {
    seen: BTreeSet<String>,
    queue: VecDeque<String>,
}

static WARNINGS: Mutex<Warnings> =
    Mutex::new(Warnings { seen: BTreeSet::new(), queue: VecDeque::new() });
/// Spares the lock while the queue is empty.
static ANY_QUEUED: AtomicBool = AtomicBool::new(false);

/// Queues a warning for [`log_warnings`]: once in a process, however many pools and workers meet
/// the same trouble.
pub(super) fn warn_once(message: String) {
    let mut warnings = WARNINGS.lock();
    if warnings.seen.insert(message.clone()) {
        warnings.queue.push_back(message);
        ANY_QUEUED.store(true, Relaxed);
    }
}

/// Logs what is queued. The caller holds none of the pool's or an engine's locks.
#[inline]
pub(super) fn log_warnings() {
    while ANY_QUEUED.load(Relaxed) {
        log_oldest();
    }
}

#[cold]
fn log_oldest() {
    let mut warnings = WARNINGS.lock();
    let oldest = warnings.queue.pop_front();
    ANY_QUEUED.store(!warnings.queue.is_empty(), Relaxed);
    drop(warnings);
    if let Some(message) = oldest {
        guarded_log!(Warn, "{message}");
    }
}
