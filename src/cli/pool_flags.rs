//! The flags that set up a thread pool, for each command that needs one.

use clap::builder::RangedU64ValueParser;
use streamplan::{Affinity, Parallelism, Pool, PoolBuilder};

#[derive(clap::Args)]
#[command(next_help_heading = "Threads")]
pub struct PoolFlags {
    /// How many threads may work at once [default: STREAMPLAN_THREADS, RAYON_NUM_THREADS,
    /// OMP_NUM_THREADS, or this process's share of the CPUs allowed]
    #[arg(long, value_name = "N", value_parser = thread_count())]
    threads: Option<usize>,
    /// How many of them may run steps side by side [default: all]
    #[arg(long, value_name = "N", value_parser = thread_count())]
    step_threads: Option<usize>,
    /// How many of them may share a loop inside one operator [default: all]
    #[arg(long, value_name = "N", value_parser = thread_count())]
    loop_threads: Option<usize>,
    /// Where workers run: off, gpu, numa:N, or CPUs such as 0-3,8 [default: off]
    #[arg(long, value_name = "WHERE")]
    affinity: Option<Affinity>,
    /// When work is shared out: auto, never or always [default: auto]
    #[arg(long, value_name = "WHEN")]
    parallel: Option<Parallelism>,
}

impl PoolFlags {
    pub fn pool(&self) -> streamplan::Result<Pool> {
        let mut builder = Pool::builder();
        builder = set(builder, self.threads, PoolBuilder::threads);
        builder = set(builder, self.step_threads, PoolBuilder::step_threads);
        builder = set(builder, self.loop_threads, PoolBuilder::loop_threads);
        builder = set(builder, self.affinity.clone(), PoolBuilder::affinity);
        set(builder, self.parallel, PoolBuilder::parallel).build()
    }
}

fn thread_count() -> RangedU64ValueParser<usize> {
    (1..=Pool::MAX_THREADS as u64).into()
}

fn set<T>(
    builder: PoolBuilder,
    flag: Option<T>,
    option: fn(PoolBuilder, T) -> PoolBuilder,
) -> PoolBuilder {
    flag.into_iter().fold(builder, option)
}
