//! Decides whether a built-in operator's loop is shared out, by the [`Costs`] of this machine.
//!
//! Those are measured by [`crate::tune`], which runs operators and so lies above the pool.

mod costs;

use std::{
    cell::Cell,
    path::PathBuf,
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

pub(crate) use self::costs::{Costs, Overheads, Rate};
use super::{
    linger::LINGER,
    loops::Split,
    settings::{Parallelism, Settings},
    warnings::{log_warnings, warn_once},
};
use crate::DType;

/// A part takes at least this long, so that claiming it costs little in comparison.
const PART_US: f32 = 1.0;

/// A loop, described for the decision whether to share it out.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    /// The built-in operator's name.
    pub op: &'static str,
    pub dtype: DType,
    pub elements: usize,
    /// The operator's own estimate for one thread, which stands until `tune` has measured it.
    pub ns_per_element: f32,
}

pub(super) struct Tuner {
    mode: Parallelism,
    cores: usize,
    types: Vec<DType>,
    file: Option<PathBuf>,
    /// Read at the first decision. Nothing is ever measured unasked.
    table: OnceLock<Table>,
    /// Set while `tune` measures operators.
    recorded: Option<Mutex<Vec<(Work, Duration)>>>,
}

/// [`Costs`], arranged for look-up.
pub(super) struct Table {
    pub is_measured: bool,
    pub overheads: Overheads,
    /// For each type, the factor by which each operator's estimate is off.
    corrections: [Vec<(String, f32)>; DType::ALL.len()],
}

thread_local! {
    /// When this thread's last short loop ended, and what its run of such loops stood to gain.
    static STREAK: Cell<Option<(Instant, f32)>> = const { Cell::new(None) };
}

impl Tuner {
    pub fn new(settings: &Settings) -> Self {
        Self {
            mode: settings.parallel.value,
            cores: settings.tune_cores.value,
            types: settings.tune_types.value.clone(),
            file: settings.tuning_file.value.clone(),
            table: OnceLock::new(),
            recorded: None,
        }
    }

    pub fn recording(settings: &Settings) -> Self {
        Self { recorded: Some(Mutex::default()), ..Self::new(settings) }
    }

    pub fn take_recorded(&self) -> Vec<(Work, Duration)> {
        self.recorded.as_ref().map(|loops| std::mem::take(&mut *loops.lock())).unwrap_or_default()
    }

    pub fn table(&self) -> &Table {
        let table = self.table.get_or_init(|| {
            let stored = self.file.as_deref().map_or(Ok(None), Costs::load);
            let stored = stored.unwrap_or_else(|error| {
                warn_once(format!("{error}; using the defaults until `streamplan tune` is run"));
                None
            });
            let is_measured = stored.is_some();
            let Costs { overheads, operators } = stored.unwrap_or_default();
            let mut table = Table { is_measured, overheads, corrections: Default::default() };
            for rate in operators.into_iter().filter(|rate| self.types.contains(&rate.dtype)) {
                let factor = rate.correction();
                table.corrections[rate.dtype as usize].push((rate.op, factor));
            }
            table
        });
        log_warnings();
        table
    }

    /// Calls `execute` once, with the way to split `count` indices, or `None` for one thread.
    pub fn run(&self, work: Work, count: usize, threads: usize, execute: &dyn Fn(Option<Split>)) {
        if let Some(recorded) = &self.recorded {
            let start = Instant::now();
            execute(None);
            let elapsed = start.elapsed();
            return recorded.lock().push((work, elapsed));
        }
        let threads = threads.min(count);
        if threads < 2 {
            return execute(None);
        }
        let table = self.table();
        let serial_us = table.serial_us(work);
        let split = |threads| Split::new(count, threads, (count as f32 * PART_US / serial_us) as _);
        if self.mode == Parallelism::Always {
            return execute(Some(split(threads)));
        }

        // `overhead + serial / threads < serial` is `overhead < gain`.
        let gain_us = serial_us - serial_us / threads.min(self.cores) as f32;
        let Overheads { cold_loop_us, warm_loop_us, .. } = table.overheads;
        if gain_us <= warm_loop_us {
            return execute(None);
        }
        // A loop too short to pay for waking a helper still gains from one that is awake. So
        // loops in quick succession add up their gains, and share once those cover the waking.
        let streak = STREAK.get().filter(|(ended, _)| ended.elapsed() < LINGER);
        let gain_us = gain_us + streak.map_or(0.0, |(_, earlier_us)| earlier_us);
        let useful = ((serial_us / warm_loop_us) as usize).clamp(2, threads);
        execute((gain_us > cold_loop_us).then(|| split(useful)));
        STREAK.set(Some((Instant::now(), (gain_us - warm_loop_us).min(cold_loop_us))));
    }
}

impl Table {
    fn serial_us(&self, work: Work) -> f32 {
        let measured = self.corrections[work.dtype as usize].iter().find(|(op, _)| op == work.op);
        let factor = measured.map_or(1.0, |&(_, factor)| factor);
        work.elements as f32 * work.ns_per_element * factor * 1e-3
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Pool, PoolBuilder, pool::tests::options};

    const OVERHEADS: Overheads = Overheads { wake_us: 7.0, cold_loop_us: 60.0, warm_loop_us: 5.0 };

    /// A pool of four that has measured `slow` on F32 at ten times its estimate.
    fn tuned(adjust: impl FnOnce(PoolBuilder) -> PoolBuilder) -> Pool {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("new/tuning.json");
        let rate =
            Rate { op: "slow".into(), dtype: DType::F32, ns_per_element: 5.0, estimate: 0.5 };
        Costs { overheads: OVERHEADS, operators: vec![rate] }.store(&file).unwrap();
        let builder = options(4).tune_cores(4).tune_types(DType::ALL).tuning_file(file);
        let pool = adjust(builder).build().unwrap();
        assert!(pool.is_tuned());
        pool
    }

    /// Whether a loop is cut up, at an estimated nanosecond an element.
    fn continues_shared(pool: &Pool, op: &'static str, dtype: DType, elements: usize) -> bool {
        let whole = Mutex::new(false);
        let work = Work { op, dtype, elements, ns_per_element: 1.0 };
        pool.for_ranges(work, elements, |range| *whole.lock() = range.len() == elements);
        !whole.into_inner()
    }

    fn is_shared(pool: &Pool, op: &'static str, dtype: DType, elements: usize) -> bool {
        STREAK.set(None);
        continues_shared(pool, op, dtype, elements)
    }

    #[test]
    fn a_loop_is_shared_where_the_gain_exceeds_the_overhead() {
        // 60 + serial / 4 < serial above 80 us, and 60 + serial / 2 < serial above 120.
        for (cores, even) in [(4, 80_000), (64, 80_000), (2, 120_000)] {
            let pool = tuned(|it| it.tune_cores(cores));
            assert!(!is_shared(&pool, "other", DType::F32, even - 100));
            assert!(is_shared(&pool, "other", DType::F32, even + 100));
        }
        assert!(!is_shared(&tuned(|it| it.tune_cores(1)), "other", DType::F32, 1 << 30));
    }

    #[test]
    fn a_measurement_holds_for_its_operator_and_type_if_that_is_tuned() {
        let pool = tuned(|it| it);
        assert!(is_shared(&pool, "slow", DType::F32, 8100));
        assert!(!is_shared(&pool, "slow", DType::F32, 7900));
        assert!(!is_shared(&pool, "slow", DType::F64, 8100));
        assert!(!is_shared(&tuned(|it| it.tune_types([DType::U8])), "slow", DType::F32, 8100));
    }

    #[test]
    fn short_loops_in_quick_succession_come_to_be_shared() {
        let pool = tuned(|it| it);
        // A clock set ahead keeps the streak alive however slow the test is.
        let first_shared = |elements| {
            STREAK.set(None);
            (0..100).position(|_| {
                let later = Instant::now() + Duration::from_secs(3600);
                STREAK.set(STREAK.get().map(|(_, gain_us)| (later, gain_us)));
                continues_shared(&pool, "other", DType::F32, elements)
            })
        };
        assert_eq!(first_shared(6000), None);
        assert_eq!(first_shared(40_000), Some(2));
        std::thread::sleep(2 * LINGER);
        assert!(!continues_shared(&pool, "other", DType::F32, 40_000));
    }

    #[test]
    fn never_and_always_overrule_the_costs() {
        let [auto, never, always] = [Parallelism::Auto, Parallelism::Never, Parallelism::Always]
            .map(|mode| tuned(|it| it.parallel(mode)));
        assert!(!is_shared(&never, "slow", DType::F32, 1 << 30) && !never.worth_handing_over(1e9));
        assert!(is_shared(&always, "other", DType::F32, 2) && always.worth_handing_over(0.0));
        assert!(auto.worth_handing_over(7.5) && !auto.worth_handing_over(6.5));
    }
}
