//! Options for a pool.

use std::{fmt, path::PathBuf, sync::Arc};

use super::{
    Parts, Pool,
    affinity::Affinity,
    budget::Budget,
    settings::{Given, Parallelism, Settings},
    tuning::Tuner,
    warnings::log_warnings,
    worker::Hook,
    workers::Workers,
};
use crate::{DType, Result, user_code::Contained};

/// Options for a [`Pool`]. One that is not set comes from its environment variable, if that is set.
#[derive(Clone, Default)]
#[must_use]
pub struct PoolBuilder {
    given: Given,
    hook: Option<Hook>,
}

impl PoolBuilder {
    /// Gives the pool a budget of its own: at most this many threads work at once.
    ///
    /// Pools without one share the process's budget, which is `STREAMPLAN_THREADS`,
    /// `RAYON_NUM_THREADS`, `OMP_NUM_THREADS`, or else the CPUs that the affinity mask and the
    /// cgroup quota allow.
    pub fn threads(mut self, threads: usize) -> Self {
        self.given.threads = Some(threads);
        self
    }

    /// Limits how many steps of one runtime run at once (`STREAMPLAN_STEP_THREADS`).
    pub fn step_threads(mut self, threads: usize) -> Self {
        self.given.step_threads = Some(threads);
        self
    }

    /// Limits how many threads share a loop inside an operator (`STREAMPLAN_LOOP_THREADS`).
    pub fn loop_threads(mut self, threads: usize) -> Self {
        self.given.loop_threads = Some(threads);
        self
    }

    /// Where workers run (`STREAMPLAN_AFFINITY`). Off by default.
    pub fn affinity(mut self, affinity: Affinity) -> Self {
        self.given.affinity = Some(affinity);
        self
    }

    /// When work is shared out (`STREAMPLAN_PARALLEL`). By default, where it pays.
    pub fn parallel(mut self, parallel: Parallelism) -> Self {
        self.given.parallel = Some(parallel);
        self
    }

    /// The element types that are tuned (`STREAMPLAN_TUNE_TYPES`), all by default. Others are not
    /// measured, and keep the shipped estimates.
    pub fn tune_types(mut self, types: impl IntoIterator<Item = DType>) -> Self {
        self.given.tune_types = Some(types.into_iter().collect());
        self
    }

    /// How many cores tuning may assume that a loop gets (`STREAMPLAN_TUNE_CORES`). By default,
    /// as many as the budget and the machine allow.
    pub fn tune_cores(mut self, cores: usize) -> Self {
        self.given.tune_cores = Some(cores);
        self
    }

    /// Where measurements are stored (`STREAMPLAN_TUNING_FILE`). By default,
    /// `streamplan/tuning.json` in the user's cache folder.
    pub fn tuning_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.given.tuning_file = Some(path.into());
        self
    }

    /// Runs `hook` on each worker, with the worker's number, after pinning and before any work.
    /// Host steps then run on workers alone, never on the thread that calls the runtime.
    pub fn on_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.hook = Some(Arc::new(Contained::new(Box::new(hook))));
        self
    }

    /// Makes the pool. No thread starts until there is work for it.
    ///
    /// # Errors
    /// If an option or an environment variable is unusable. The message names it.
    pub fn build(self) -> Result<Pool> {
        let resolved = Settings::resolve(self.given, &|name| std::env::var_os(name));
        log_warnings();
        let (settings, pinning) = resolved?;
        let permits = settings.threads.value;
        let budget =
            if settings.shares_budget { Budget::of_process(permits) } else { Budget::new(permits) };
        let (workers, tuner) = (Workers::new(budget, pinning, self.hook), Tuner::new(&settings));
        Ok(Pool(Arc::new(Parts { settings, workers, tuner })))
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PoolBuilder").field(&self.given).finish_non_exhaustive()
    }
}
