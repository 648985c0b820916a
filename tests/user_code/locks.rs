//! Which loops a thread helps with while it waits for a runtime. `src/sync/scenarios` explores
//! the same cases in many orders.

use std::{
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use streamplan::Inputs;

use crate::{STEP, must_end, pool, side_by_side, support::wait_until};

#[test]
fn a_caller_that_holds_a_lock_stays_out_of_another_threads_loop() {
    must_end(|| {
        let (pool, lock) = (pool(3), Mutex::new(()));
        let (caller, all_working) = (thread::current().id(), Arc::new(Barrier::new(3)));
        let parts_begun = Arc::new(AtomicUsize::new(0));
        let (working, begun) = (all_working.clone(), parts_begun.clone());
        // The caller falls idle while the loop is open, and has the only permit that could help it.
        let builder = side_by_side(2, &pool).host_fn(STEP, move |_| {
            working.wait();
            let parts = if thread::current().id() == caller { 1 } else { 2 };
            wait_until(|| begun.load(SeqCst) >= parts);
            Ok(())
        });
        let mut runtime = builder.build().unwrap();
        thread::scope(|scope| {
            let _held = lock.lock().unwrap();
            scope.spawn(|| {
                all_working.wait();
                pool.parallel_for(2, |_| {
                    parts_begun.fetch_add(1, SeqCst);
                    drop(lock.lock().unwrap());
                });
            });
            runtime.run(Inputs::new()).unwrap();
        });
    });
}

#[test]
fn a_caller_runs_while_every_permit_waits_for_its_lock() {
    must_end(|| {
        let (pool, lock, blocked) = (pool(4), Mutex::new(()), AtomicUsize::new(0));
        let mut runtime = side_by_side(3, &pool).host_fn(STEP, |_| Ok(())).build().unwrap();
        thread::scope(|scope| {
            let _held = lock.lock().unwrap();
            scope.spawn(|| {
                pool.parallel_for(1000, |_| {
                    blocked.fetch_add(1, SeqCst);
                    drop(lock.lock().unwrap());
                });
            });
            wait_until(|| blocked.load(SeqCst) == 4);
            runtime.run(Inputs::new()).unwrap();
        });
    });
}

#[test]
fn a_caller_helps_with_the_loops_of_the_iteration_that_it_awaits() {
    must_end(|| {
        let (caller, both_running) = (thread::current().id(), Barrier::new(2));
        let (is_open, helped) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
        let verdict = helped.clone();
        let builder = side_by_side(2, &pool(2)).host_fn(STEP, move |step| {
            both_running.wait();
            if thread::current().id() == caller {
                wait_until(|| is_open.load(SeqCst));
                return Ok(());
            }
            step.pool().parallel_for(2, |_| {
                is_open.store(true, SeqCst);
                verdict.fetch_or(thread::current().id() == caller, SeqCst);
                both_running.wait();
            });
            Ok(())
        });
        builder.build().unwrap().run(Inputs::new()).unwrap();
        assert!(helped.load(SeqCst));
    });
}
