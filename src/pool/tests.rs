//! Permits, jobs and loops. What needs a process of its own is in `tests/pool`.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn options(threads: usize) -> PoolBuilder {
    let all = Pool::builder().threads(threads).step_threads(threads).loop_threads(threads);
    all.affinity(Affinity::Off).parallel(Parallelism::Auto).tuning_file("no-such-file")
}

fn pool(threads: usize) -> Pool {
    options(threads).build().unwrap()
}

fn wait_until(ready: impl Fn() -> bool) {
    let start = Instant::now();
    while !ready() {
        assert!(start.elapsed() < PATIENCE, "waited in vain");
        thread::sleep(Duration::from_micros(100));
    }
}

/// Ends only if `threads` threads are in the loop together.
fn meet_in_a_loop(pool: &Pool, threads: usize) {
    let arrived = AtomicUsize::new(0);
    pool.parallel_for(threads, |_| {
        arrived.fetch_add(1, SeqCst);
        wait_until(|| arrived.load(SeqCst) == threads);
    });
}

/// The most threads that were ever in `work` together.
#[derive(Default)]
struct Gauge {
    now: AtomicUsize,
    peak: AtomicUsize,
}

impl Gauge {
    fn work(&self) {
        self.peak.fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(Duration::from_micros(50));
        self.now.fetch_sub(1, SeqCst);
    }

    fn nested_work(&self, pool: &Pool) {
        pool.parallel_for(5, |outer| {
            for _ in outer {
                pool.parallel_for(5, |inner| inner.for_each(|_| self.work()));
            }
        });
    }
}

#[test]
fn every_index_is_visited_once() {
    let mut random = fastrand::Rng::with_seed(1);
    for threads in [1, 2, 3, 8] {
        let pool = pool(threads);
        for count in (0..40).chain((0..40).map(|_| random.usize(..20_000))) {
            let visits: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            pool.parallel_for(count, |range| {
                assert!(!range.is_empty());
                for index in range {
                    _ = visits[index].fetch_add(1, SeqCst);
                }
            });
            assert!(visits.iter().all(|visits| visits.load(SeqCst) == 1));
        }
    }
}

#[test]
fn the_largest_count_does_not_overflow() {
    let covered = AtomicUsize::new(0);
    pool(3).parallel_for(usize::MAX, |range| _ = covered.fetch_add(range.len(), SeqCst));
    assert_eq!(covered.into_inner(), usize::MAX);
}

#[test]
fn chunks_are_those_of_the_slice() {
    let pool = options(3).parallel(Parallelism::Always).build().unwrap();
    for (len, chunk) in [(0, 4), (1, 4), (1000, 7), (1000, 0), (8, usize::MAX)] {
        let mut items = vec![0; len];
        let work = Work { op: "test", dtype: DType::U8, elements: len, ns_per_element: 1e3 };
        pool.for_chunks(work, &mut items, chunk, |index, part| {
            for item in part.iter_mut() {
                *item += index + 1;
            }
        });
        assert!(items.iter().enumerate().all(|(at, &item)| item == at / chunk.max(1) + 1));
    }
}

#[test]
fn a_slow_index_holds_up_no_other() {
    for slow in [0, 13, 31] {
        let done = AtomicUsize::new(0);
        pool(2).parallel_for(32, |range| {
            for index in range {
                wait_until(|| index != slow || done.load(SeqCst) == 31);
                done.fetch_add(1, SeqCst);
            }
        });
    }
}

#[test]
fn a_loop_can_fill_the_budget() {
    let pool = pool(9);
    for _ in 0..3 {
        meet_in_a_loop(&pool, 9);
    }
}

#[test]
fn jobs_callers_and_nested_loops_keep_within_the_budget() {
    for threads in [1, 2, 5] {
        let (pool, gauge) = (pool(threads), Arc::new(Gauge::default()));
        let (done, finished) = mpsc::channel();
        for _ in 0..12 {
            let (inner, shared, done) = (pool.clone(), gauge.clone(), done.clone());
            let job = move || {
                shared.nested_work(&inner);
                done.send(()).unwrap();
            };
            pool.spawn(job).unwrap();
            if let Some(_permit) = pool.try_permit() {
                gauge.nested_work(&pool);
            }
        }
        for _ in 0..12 {
            finished.recv_timeout(PATIENCE).unwrap();
        }
        assert!(gauge.peak.load(SeqCst) <= threads);
        assert!(pool.0.workers.started() <= threads);
    }
}

#[test]
fn the_loop_limit_covers_nested_loops() {
    let (pool, gauge) = (options(8).loop_threads(2).build().unwrap(), Gauge::default());
    for _ in 0..10 {
        gauge.nested_work(&pool);
    }
    assert!(gauge.peak.into_inner() <= 2);
    meet_in_a_loop(&pool, 2);
}

#[test]
fn workers_start_only_when_needed() {
    let pool = pool(128);
    pool.parallel_for(1, |_| {});
    assert_eq!(pool.0.workers.started(), 0);
    meet_in_a_loop(&pool, 2);
    assert_eq!(pool.0.workers.started(), 1);
}

#[test]
fn a_queued_job_starts_when_a_caller_leaves() {
    let pool = pool(1);
    let (outer, inner) = (pool.try_permit().unwrap(), pool.try_permit().unwrap());
    thread::scope(|scope| _ = scope.spawn(|| assert!(pool.try_permit().is_none())));
    let (done, finished) = mpsc::channel();
    let same = pool.clone();
    pool.spawn(move || done.send(same.try_permit().is_some()).unwrap()).unwrap();
    drop(outer);
    assert!(pool.has_queued_jobs());
    drop(inner);
    assert!(finished.recv_timeout(PATIENCE).unwrap());
    assert!(!pool.has_queued_jobs());
}

#[test]
fn no_job_is_lost_while_permits_change_hands() {
    let (pool, ran) = (pool(2), Arc::new(AtomicUsize::new(0)));
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for _ in 0..2000 {
                    let (_permit, ran) = (pool.try_permit(), ran.clone());
                    pool.spawn(move || _ = ran.fetch_add(1, SeqCst)).unwrap();
                    pool.parallel_for(3, |_| {});
                }
            });
        }
    });
    wait_until(|| ran.load(SeqCst) == 6000);
    meet_in_a_loop(&pool, 2);
}

#[test]
fn an_idle_runner_and_a_worker_whose_job_ends_join_a_loop() {
    for assists in [true, false] {
        let (pool, stop) = (pool(2), Arc::new(AtomicBool::new(false)));
        let (runner, stopped, arrived) = (pool.clone(), stop.clone(), AtomicUsize::new(0));
        let owner = Owner { runtime: RuntimeId::MIN, sequence: 0, is_deferred: false };
        assert!(pool.assist(owner) == Help::NotNeeded);
        let job = move || {
            wait_until(|| {
                if assists {
                    runner.assist(owner);
                }
                stopped.load(SeqCst)
            });
        };
        pool.spawn(job).unwrap();
        let meet = |_| {
            stop.store(!assists, SeqCst);
            arrived.fetch_add(1, SeqCst);
            wait_until(|| arrived.load(SeqCst) == 2);
        };
        Owner::during(Some(owner), || pool.parallel_for(2, meet));
        stop.store(true, SeqCst);
        assert_eq!(pool.0.workers.started(), 1);
    }
}

#[test]
fn a_thread_without_a_permit_finishes_its_loop() {
    let (pool, gauge) = (pool(2), Gauge::default());
    let both_inside = Barrier::new(2);
    pool.parallel_for(2, |_| {
        both_inside.wait();
        thread::scope(|scope| _ = scope.spawn(|| gauge.nested_work(&pool)));
    });
    assert!(gauge.peak.into_inner() > 0);
}

#[test]
fn a_helpers_panic_reaches_the_caller() {
    let (pool, caller, both_inside) = (pool(2), thread::current().id(), Barrier::new(2));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        pool.parallel_for(2, |_| {
            both_inside.wait();
            assert!(thread::current().id() == caller, "on the helper");
        });
    }));
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on the helper"));
    meet_in_a_loop(&pool, 2);
}

#[test]
fn the_callers_panic_waits_for_parts_in_progress() {
    let (caller, both_inside) = (thread::current().id(), Barrier::new(2));
    let helper_ended = AtomicBool::new(false);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        pool(2).parallel_for(2, |_| {
            both_inside.wait();
            assert!(thread::current().id() != caller);
            thread::sleep(Duration::from_millis(200));
            helper_ended.store(true, SeqCst);
        });
    }));
    assert!(outcome.is_err() && helper_ended.into_inner());
}

#[test]
fn a_worker_outlives_panics_in_its_hook_and_jobs() {
    let pool = options(1).on_start(|_| panic!("in the hook")).build().unwrap();
    assert!(pool.try_permit().is_none());
    let (done, finished) = mpsc::channel();
    pool.spawn(|| panic!("in a job")).unwrap();
    pool.spawn(move || done.send(thread::current().name().map(str::to_owned)).unwrap()).unwrap();
    assert_eq!(finished.recv_timeout(PATIENCE).unwrap().as_deref(), Some("streamplan-0"));
}

#[test]
fn the_last_handle_may_drop_on_a_worker() {
    // The hook lives as long as any worker does.
    let (alive, ended) = mpsc::channel::<()>();
    let pool = options(2).on_start(move |_| _ = &alive).build().unwrap();
    let (send, receive) = mpsc::channel::<Pool>();
    pool.spawn(move || drop(receive.recv())).unwrap();
    send.send(pool).unwrap();
    assert_eq!(ended.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn rayon_calls_on_a_worker_stay_on_it() {
    let (done, finished) = mpsc::channel();
    pool(4).spawn(move || done.send(rayon::current_num_threads()).unwrap()).unwrap();
    assert_eq!(finished.recv_timeout(PATIENCE), Ok(1));
}
