//! The thread pool: one budget for steps and for the loops inside them.
//!
//! A budget is a number of permits, and a thread works only while it holds one. Jobs queue for a
//! permit. Loops never queue: the thread that opens one runs it, and others join as permits allow.
//!
//! | file | job |
//! |---|---|
//! | `builder`, `settings` | Options, variables and defaults. |
//! | `workers`, `worker` | A pool's threads and open loops; one thread. |
//! | `budget` | Permits, and the queue of jobs. |
//! | `loops`, `owner` | One shared loop, and whose work it is. |
//! | `tuning` | Whether sharing a loop pays. |
//! | `affinity`, `cpus`, `nvml`, `os` | Which CPUs the workers run on. |

mod affinity;
mod budget;
mod builder;
mod cpus;
mod linger;
mod loops;
mod nvml;
mod os;
mod owner;
mod settings;
#[cfg(test)]
mod tests;
mod tuning;
mod warnings;
mod worker;
mod workers;

use std::{
    fmt,
    ops::Range,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use self::{
    affinity::Affinity,
    builder::PoolBuilder,
    settings::{Origin, Parallelism, Setting},
};
pub(crate) use self::{
    linger::{LINGER, linger_until},
    nvml::uuid_text,
    owner::{Owner, RuntimeId},
    tuning::{Costs, Overheads, Rate, Work},
    workers::{Help, Permit},
};
use self::{
    loops::{Chunks, Split},
    settings::Settings,
    tuning::Tuner,
    warnings::log_warnings,
    workers::Workers,
};
use crate::{DType, Result};

/// A handle to a pool of threads. Clones share the pool, whose workers end with the last clone.
///
/// ```
/// use std::sync::atomic::{AtomicUsize, Ordering};
///
/// let pool = streamplan::Pool::builder().threads(4).build()?;
/// let sum = AtomicUsize::new(0);
/// pool.parallel_for(1000, |range| {
///     sum.fetch_add(range.sum(), Ordering::Relaxed);
/// });
/// assert_eq!(sum.into_inner(), 499_500);
/// # Ok::<(), streamplan::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<Parts>);

struct Parts {
    settings: Settings,
    workers: Arc<Workers>,
    tuner: Tuner,
}

impl Pool {
    /// The largest budget.
    pub const MAX_THREADS: usize = crate::limits::THREADS;

    /// Options for a pool of your own.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::default()
    }

    /// The process's default pool, set up from the environment at the first call.
    ///
    /// # Errors
    /// If an environment variable is malformed. The message names it.
    pub fn shared() -> Result<Self> {
        static SHARED: OnceLock<Pool> = OnceLock::new();
        if let Some(pool) = SHARED.get() {
            return Ok(pool.clone());
        }
        // Building may log, and the logger may come back here. A spare pool has no thread yet.
        let pool = Self::builder().build()?;
        Ok(SHARED.get_or_init(|| pool).clone())
    }

    /// The budget: how many threads may work at once.
    pub fn threads(&self) -> usize {
        self.0.settings.threads.value
    }

    /// Each setting, with its value and where that came from.
    pub fn settings(&self) -> Vec<Setting> {
        self.0.settings.report()
    }

    /// Calls `body` with disjoint ranges that cover `0..count`, and returns when all have ended.
    ///
    /// The calling thread takes part, and others join as the budget allows, so calls may nest.
    /// The ranges and their order vary from call to call. A panic in `body` skips the ranges
    /// that have not begun and goes on in the caller.
    pub fn parallel_for(&self, count: usize, body: impl Fn(Range<usize>) + Sync) {
        let threads = self.loop_threads().min(count);
        if threads > 1 {
            self.0.workers.share(Split::new(count, threads, 1), &body);
        } else if count > 0 {
            body(0..count);
        }
    }

    /// Calls `body(index, chunk)` for each of `items.chunks_mut(chunk)`, shared out as
    /// [`parallel_for`](Self::parallel_for) does it. A `chunk` of 0 counts as 1.
    ///
    /// ```
    /// let mut rows = [0; 5];
    /// streamplan::Pool::shared()?.parallel_chunks(&mut rows, 2, |index, row| row.fill(index));
    /// assert_eq!(rows, [0, 0, 1, 1, 2]);
    /// # Ok::<(), streamplan::Error>(())
    /// ```
    pub fn parallel_chunks<T: Send>(
        &self,
        items: &mut [T],
        chunk: usize,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let chunks = Chunks::new(items, chunk);
        // SAFETY: the ranges are disjoint.
        self.parallel_for(chunks.count(), |range| unsafe { chunks.visit(range, &body) });
    }

    /// `parallel_for`, but only where tuning says that it pays.
    pub(crate) fn for_ranges(&self, work: Work, count: usize, body: impl Fn(Range<usize>) + Sync) {
        if count == 0 {
            return;
        }
        self.0.tuner.run(work, count, self.loop_threads(), &|split| match split {
            Some(split) => self.0.workers.share(split, &body),
            None => body(0..count),
        });
    }

    /// Calls `body(index, chunk)` for each of `items.chunks_mut(chunk)`, in parallel where it pays.
    pub(crate) fn for_chunks<T: Send>(
        &self,
        work: Work,
        items: &mut [T],
        chunk: usize,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let chunks = Chunks::new(items, chunk);
        // SAFETY: the ranges are disjoint.
        self.for_ranges(work, chunks.count(), |range| unsafe { chunks.visit(range, &body) });
    }

    /// How many threads a loop that this thread opens now may use.
    fn loop_threads(&self) -> usize {
        let Settings { parallel, loop_threads, .. } = &self.0.settings;
        let mut limit = loop_threads.value;
        if Owner::of_this_thread().is_some_and(|owner| owner.is_deferred) {
            limit = limit.min(self.threads() - 1).max(1);
        }
        // Inner loops would multiply the limit.
        let limit_is_spent = limit < self.threads() && loops::is_inside_loop();
        if parallel.value == Parallelism::Never || limit_is_spent { 1 } else { limit }
    }

    /// How many steps of one runtime may run at once.
    pub(crate) fn step_threads(&self) -> usize {
        self.0.settings.step_threads.value
    }

    /// Runs `job` on a worker as soon as a permit is free. Never blocks. Fails, and drops the job,
    /// only if the pool has no worker and cannot start one.
    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        self.0.workers.spawn(Box::new(job))
    }

    /// Lets the calling thread work within the budget. `None` if every permit is taken, or if
    /// workers are pinned or have a start hook, which the caller would lack. A thread that has a
    /// permit in this pool already always gets one, at no charge.
    pub(crate) fn try_permit(&self) -> Option<Permit> {
        self.0.workers.permit(self.0.workers.admits_callers())
    }

    /// Whether a caller that found no permit should work all the same. The permits may be in a loop
    /// of the user's own, and all waiting for a lock that this caller holds.
    pub(crate) fn lets_callers_work_without_permit(&self) -> bool {
        self.0.workers.admits_callers() && self.0.workers.budget.has_users_loop()
    }

    /// For a thread with a permit that is idle in a runtime: runs parts of an open loop of the
    /// iteration `latest`, or of an earlier one. Any other loop might wait for a lock that this
    /// thread holds.
    #[inline]
    pub(crate) fn assist(&self, latest: Owner) -> Help {
        self.0.workers.assist(Some(latest))
    }

    /// Whether a spawned job waits for a permit, so that an idle thread should give up its own.
    #[inline]
    pub(crate) fn has_queued_jobs(&self) -> bool {
        self.0.workers.budget.has_queued_jobs()
    }

    /// Whether waking a worker for this much work gains more than it costs.
    pub(crate) fn worth_handing_over(&self, work_us: f64) -> bool {
        match self.0.settings.parallel.value {
            Parallelism::Auto => work_us > f64::from(self.0.tuner.table().overheads.wake_us),
            Parallelism::Never => false,
            Parallelism::Always => true,
        }
    }

    pub(crate) fn tune_types(&self) -> &[DType] {
        &self.0.settings.tune_types.value
    }

    pub(crate) fn tuning_file(&self) -> Option<&Path> {
        self.0.settings.tuning_file.value.as_deref()
    }

    /// Whether decisions rest on stored measurements, and not on the shipped defaults.
    pub(crate) fn is_tuned(&self) -> bool {
        self.0.tuner.table().is_measured
    }

    /// The CPUs that workers run on, as a list, and whether they are pinned to them.
    pub(crate) fn cpus(&self) -> (String, bool) {
        let pinning = &self.0.workers.pinning;
        let cpus = pinning.pinned().or_else(|| pinning.allowed().cloned());
        (cpus.unwrap_or_default().to_string(), pinning.is_pinned())
    }

    /// Tells the pool which GPU is in use, for affinity to the CPUs near it.
    pub(crate) fn use_gpu(&self, uuid: [u8; 16]) {
        self.0.workers.pinning.use_gpu(uuid);
        log_warnings();
    }
}

/// For [`crate::tune`].
impl Pool {
    /// A pool of two threads placed as this one's are, or `None` if they would share a core.
    pub(crate) fn pair(&self) -> Result<Option<Self>> {
        let pair = Self::builder().threads(2).loop_threads(2).parallel(Parallelism::Always);
        let pair = pair.affinity(self.0.settings.affinity.value.clone()).build()?;
        Ok((pair.0.settings.cpus >= 2).then_some(pair))
    }

    /// A pool like this one that runs operators' loops on the caller, and times them.
    pub(crate) fn recorder(&self) -> Self {
        let Parts { settings, workers, .. } = &*self.0;
        let tuner = Tuner::recording(settings);
        Self(Arc::new(Parts { settings: settings.clone(), workers: workers.clone(), tuner }))
    }

    /// The loops that a recorder has run since the last call.
    pub(crate) fn take_recorded(&self) -> Vec<(Work, Duration)> {
        self.0.tuner.take_recorded()
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("threads", &self.threads()).finish_non_exhaustive()
    }
}
