//! Small programs on the real pool and engine, each explored in many orders.
//!
//! They block only through shuttle's types. Their counters are plain atomics, which add no switch.

mod engine;
mod pool;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use shuttle::rand::{Rng, thread_rng};

use crate::{
    Affinity, Parallelism, Pool, PoolBuilder,
    sync::{allow_switch, explore},
};

/// Lets the exploration choose.
fn one_of<T: Copy>(choices: &[T]) -> T {
    choices[thread_rng().gen_range(0..choices.len())]
}

/// No setting is left to the environment, and no decision to a clock.
fn options(threads: usize) -> PoolBuilder {
    let sized = Pool::builder().threads(threads).step_threads(threads).loop_threads(threads);
    sized.affinity(Affinity::Off).parallel(Parallelism::Always).tuning_file("no-such-file")
}

/// Unwinds without the panic hook, through which shuttle would report a failure.
fn panic_quietly() -> ! {
    std::panic::resume_unwind(Box::new("on purpose"))
}

/// Counts pieces of work, and how many are under way at once.
#[derive(Default)]
struct Gauge {
    now: AtomicUsize,
    peak: AtomicUsize,
    done: AtomicUsize,
}

impl Gauge {
    fn work(&self) {
        self.peak.fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        // Yielding puts this thread last, so that others can overtake it.
        if one_of(&[true, false]) {
            shuttle::thread::yield_now();
        } else {
            allow_switch();
        }
        self.now.fetch_sub(1, SeqCst);
        self.done.fetch_add(1, SeqCst);
    }
}
