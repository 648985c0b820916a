//! Permits, jobs and loops.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering::SeqCst},
};

use shuttle::{
    sync::{Barrier, mpsc},
    thread,
};

use super::{Gauge, explore, one_of, options, panic_quietly};

#[test]
fn every_job_runs_within_the_budget_while_permits_change_hands() {
    explore(|| {
        let threads = one_of(&[1, 2]);
        let (pool, gauge) = (options(threads).build().unwrap(), Arc::new(Gauge::default()));
        let (done, finished) = mpsc::channel();
        let jobs = one_of(&[1, 3]);
        thread::scope(|scope| {
            scope.spawn(|| {
                if let Some(_permit) = pool.try_permit() {
                    gauge.work();
                }
            });
            for _ in 0..jobs {
                let (gauge, done) = (gauge.clone(), done.clone());
                let job = move || {
                    gauge.work();
                    done.send(()).unwrap();
                };
                pool.spawn(job).unwrap();
            }
        });
        for _ in 0..jobs {
            finished.recv().unwrap();
        }
        assert!(gauge.peak.load(SeqCst) <= threads);
    });
}

#[test]
fn loops_visit_each_index_once_before_they_return() {
    explore(|| {
        let pool = options(one_of(&[2, 3])).build().unwrap();
        let nested_loops = || {
            let visits: [[Gauge; 2]; 2] = Default::default();
            pool.parallel_for(2, |rows| {
                for row in &visits[rows] {
                    pool.parallel_for(2, |columns| row[columns].iter().for_each(Gauge::work));
                }
            });
            assert!(visits.as_flattened().iter().all(|cell| cell.done.load(SeqCst) == 1));
        };
        thread::scope(|scope| {
            scope.spawn(nested_loops);
            nested_loops();
        });
    });
}

#[test]
fn a_loop_gets_the_permits_that_come_free() {
    explore(|| {
        let threads = one_of(&[2, 3]);
        let pool = options(threads).build().unwrap();
        let _permit = pool.try_permit().unwrap();
        let all_inside = Barrier::new(threads);
        thread::scope(|scope| {
            scope.spawn(|| {
                if one_of(&[true, false]) {
                    pool.spawn(|| {}).unwrap();
                } else {
                    drop(pool.try_permit());
                }
            });
            pool.parallel_for(threads, |_| _ = all_inside.wait());
        });
    });
}

#[test]
fn a_panic_leaves_a_loop_only_after_its_parts() {
    explore(|| {
        let (pool, gauge) = (options(3).build().unwrap(), Gauge::default());
        let failing = one_of(&[0..1, 3..4, 0..4].each_ref()).clone();
        let body = |mut range: std::ops::Range<usize>| {
            gauge.work();
            if range.any(|index| failing.contains(&index)) {
                panic_quietly();
            }
        };
        assert!(catch_unwind(AssertUnwindSafe(|| pool.parallel_for(4, body))).is_err());
        assert_eq!(gauge.now.load(SeqCst), 0);
    });
}
