//! The usual primitives.

use std::io;
#[cfg(not(test))]
pub(crate) use std::{
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize},
    thread::{Thread, current as current_thread, park, yield_now},
    thread_local as per_thread,
};

#[cfg(not(test))]
pub(crate) use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::user_code;

#[cfg(not(test))]
pub(crate) const fn is_exploring() -> bool {
    false
}

/// Starts a thread that nobody joins.
pub(crate) fn spawn_detached(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map(drop)
}

/// A thread that runs jobs in order and sleeps between them. Once this is dropped, it ends after
/// the last.
///
/// It is a rayon pool of one. A larger one would start all its threads together, and an operator's
/// own rayon calls would spread over them without permits.
pub(crate) struct JobThread(rayon::ThreadPool);

impl JobThread {
    pub fn start(
        name: String,
        on_start: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, rayon::ThreadPoolBuildError> {
        let builder = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .thread_name(move |_| name.clone())
            .start_handler(move |_| on_start())
            // Without a handler rayon aborts. The panic hook has printed the message by now.
            .panic_handler(user_code::discard);
        builder.build().map(Self)
    }

    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.0.spawn(job);
    }
}
