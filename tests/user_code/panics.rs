//! Panics in `Display`, in `Drop` and in iterators.

use std::{
    error::Error,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind, panic_any},
    sync::{
        Arc, Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use streamplan::{Backend, BoxError, ErrorKind, Inputs, NodeSpec, Pool, Runtime, Target};

use crate::{
    OnDrop, STEP, compile,
    driver::Session,
    must_end, pool, side_by_side,
    support::{fill, wait_until},
    workers_only,
};

/// Dropping one panics with another, without end.
#[derive(Debug)]
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic_any(Bomb);
    }
}

/// An error that panics when it is shown, and again when it is dropped.
#[derive(Debug)]
struct Unprintable(Bomb);

impl fmt::Display for Unprintable {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        panic!("in Display")
    }
}

impl Error for Unprintable {}

fn error_that_panics_on_drop() -> BoxError {
    Box::new(OnDrop(|| panic_any(Bomb)))
}

#[test]
fn an_error_that_cannot_be_shown_fails_only_its_iteration() {
    must_end(|| {
        for pool in [pool(1), workers_only(1)] {
            let builder = side_by_side(1, &pool).host_fn(STEP, |step| match step.iteration() {
                0 => Err(Box::new(Unprintable(Bomb))),
                _ => Ok(()),
            });
            let mut runtime = builder.build().unwrap();
            let error = runtime.run(Inputs::new()).unwrap_err();
            assert_eq!((error.kind(), error.node()), (ErrorKind::Operator, Some("n0")));
            assert!(format!("{error:#}").ends_with("its error panicked when shown: in Display"));
            assert!(error.source().unwrap().is::<Unprintable>());
            runtime.run(Inputs::new()).unwrap();
        }
    });
}

#[test]
fn the_second_error_of_an_iteration_may_panic_on_drop() {
    must_end(|| {
        let both_running = Barrier::new(2);
        let builder = side_by_side(2, &pool(2)).host_fn(STEP, move |_| {
            both_running.wait();
            Err(error_that_panics_on_drop())
        });
        let mut runtime = builder.build().unwrap();
        for _ in 0..2 {
            assert_eq!(runtime.run(Inputs::new()).unwrap_err().kind(), ErrorKind::Operator);
        }
    });
}

#[test]
fn an_error_that_spoils_a_capture_may_panic_on_drop() {
    must_end(|| {
        let _session = Session::new(0);
        let plan = compile([NodeSpec::new("n", STEP, Backend::Gpu)]);
        let builder = Runtime::builder(&plan).target(Target::Cuda(0)).in_flight(1);
        // The second call is the capture, after which the step is launched on its stream.
        let calls = Arc::new(AtomicUsize::new(0));
        let count = calls.clone();
        // SAFETY: it queues no work.
        let builder = unsafe {
            builder.device_fn(STEP, move |_| match count.fetch_add(1, SeqCst) {
                1 => Err(error_that_panics_on_drop()),
                _ => Ok(()),
            })
        };
        let mut runtime = builder.build().unwrap();
        for _ in 0..2 {
            runtime.run(Inputs::new()).unwrap();
        }
        assert_eq!(calls.load(SeqCst), 3);
    });
}

#[test]
fn an_operators_payload_may_panic_on_drop() {
    must_end(|| {
        for pool in [pool(1), workers_only(1)] {
            let builder = side_by_side(1, &pool).host_fn(STEP, |_| panic_any(Bomb));
            let error = builder.build().unwrap().run(Inputs::new()).unwrap_err();
            assert_eq!((error.kind(), error.node()), (ErrorKind::Poisoned, Some("n0")));
        }
    });
}

#[test]
fn a_loop_outlasts_its_parts_though_their_payloads_panic_on_drop() {
    must_end(|| {
        let (pool, all_inside) = (pool(3), Barrier::new(3));
        let caller = std::thread::current().id();
        let (helpers, parts_ended) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let payloads_dropped = Arc::new(AtomicUsize::new(0));
        // The caller and one helper panic. The other helper stays until a payload has been dropped.
        let body = |_| {
            all_inside.wait();
            if std::thread::current().id() == caller || helpers.fetch_add(1, SeqCst) == 0 {
                let dropped = payloads_dropped.clone();
                panic_any(OnDrop(move || {
                    dropped.fetch_add(1, SeqCst);
                    panic_any(Bomb);
                }));
            }
            wait_until(|| payloads_dropped.load(SeqCst) > 0);
            parts_ended.fetch_add(1, SeqCst);
        };
        let payload = catch_unwind(AssertUnwindSafe(|| pool.parallel_for(3, body))).unwrap_err();
        let is_from_a_drop = payload.is::<Bomb>();
        std::mem::forget(payload);
        assert!(!is_from_a_drop);
        assert_eq!(parts_ended.load(SeqCst), 1);
        fill(&pool, || {});
    });
}

#[test]
fn a_hooks_payload_may_panic_on_drop() {
    must_end(|| {
        let pool = Pool::builder().threads(1).on_start(|_| panic_any(Bomb)).build().unwrap();
        let mut runtime = side_by_side(1, &pool).host_fn(STEP, |_| Ok(())).build().unwrap();
        runtime.run(Inputs::new()).unwrap();
    });
}

#[test]
fn operators_and_hooks_may_panic_on_drop() {
    struct Operator<T>(T);

    impl<T: Send + 'static> streamplan::HostOperator for Operator<T> {
        fn run(&mut self, _: &streamplan::HostStep<'_>) -> Result<(), BoxError> {
            Ok(())
        }
    }

    let drops = Arc::new(AtomicUsize::new(0));
    let counted = drops.clone();
    let panics_on_drop = move || {
        let drops = counted.clone();
        OnDrop(move || {
            drops.fetch_add(1, SeqCst);
            panic!("in Drop");
        })
    };
    let in_hook = panics_on_drop();
    let pool = Pool::builder().threads(1).on_start(move |_| _ = &in_hook).build().unwrap();
    let builder =
        side_by_side(2, &pool).host_operator(STEP, move |_| Ok(Operator(panics_on_drop())));
    drop(pool);
    drop(builder.build().unwrap());
    assert_eq!(drops.load(SeqCst), 3);
}

#[test]
fn a_panic_in_a_pipelines_inputs_loses_no_iteration() {
    must_end(|| {
        let builder = side_by_side(2, &pool(2)).host_fn(STEP, |_| Ok(()));
        let mut runtime = builder.in_flight(3).build().unwrap();
        let inputs = (0..).map(|index| if index < 2 { Inputs::new() } else { panic!("no more") });
        assert!(catch_unwind(AssertUnwindSafe(|| runtime.pipeline(inputs).count())).is_err());
        let rest = runtime.pipeline([Inputs::new()]).map(|outputs| outputs.unwrap().iteration());
        assert_eq!(rest.collect::<Vec<_>>(), [0, 1, 2]);
    });
}

#[test]
fn the_alternate_form_shows_each_cause_of_a_nested_failure_once() {
    let pool = pool(1);
    let inner = side_by_side(1, &pool).host_fn(STEP, |_| Err("no luck".into())).build().unwrap();
    let inner = std::sync::Mutex::new(inner);
    let run_inner = move |_: &streamplan::HostStep| {
        inner.lock().unwrap().run(Inputs::new())?;
        Ok(())
    };
    let mut outer = side_by_side(1, &pool).host_fn(STEP, run_inner).build().unwrap();
    let error = outer.run(Inputs::new()).unwrap_err();
    assert_eq!(format!("{error:#}"), format!("{error}: {error}: no luck"));
}
