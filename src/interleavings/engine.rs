//! Runtimes on the CPU.

use std::sync::{Arc, LazyLock, atomic::Ordering::SeqCst};

use shuttle::{
    sync::{Barrier, Mutex, mpsc},
    thread,
};

use super::{Gauge, explore, one_of, options, panic_quietly};
use crate::{
    Backend, BoxError, CompileOptions, ErrorKind, Graph, HostOperator, HostStep, Inputs, NodeSpec,
    Plan, Pool, Runtime, Target,
};

const STEP: &str = "test.step";

/// Each node, with those that it follows.
type Nodes = &'static [(&'static str, &'static [&'static str])];

const DIAMOND_NODES: Nodes = &[("a", &[]), ("b", &["a"]), ("c", &["a"]), ("d", &["b", "c"])];

static DIAMOND: LazyLock<Plan> = LazyLock::new(|| compile(DIAMOND_NODES));
static PAIR: LazyLock<Plan> = LazyLock::new(|| compile(&[("a", &[]), ("b", &[])]));

fn compile(nodes: Nodes) -> Plan {
    let mut graph = Graph::builder("explored");
    for &(name, after) in nodes {
        graph.node(NodeSpec::new(name, STEP, Backend::Cpu).after(after));
    }
    graph.build().unwrap().compile(&CompileOptions::new()).unwrap()
}

/// A pool of this size, on which the caller may or may not run steps.
fn any_pool(threads: usize) -> Pool {
    let builder = options(threads);
    if one_of(&[true, false]) { builder.on_start(|_| {}) } else { builder }.build().unwrap()
}

fn runtime(
    plan: &Plan,
    pool: &Pool,
    operator: impl Fn(&HostStep) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Runtime {
    let builder = Runtime::builder(plan).target(Target::Cpu).pool(pool.clone());
    builder.host_fn(STEP, operator).build().unwrap()
}

fn measured_runtime(plan: &Plan, pool: &Pool, gauge: &Arc<Gauge>) -> Runtime {
    let gauge = gauge.clone();
    runtime(plan, pool, move |_| {
        gauge.work();
        Ok(())
    })
}

/// Runs iterations one by one, or else overlapped.
fn iterate(runtime: &mut Runtime, iterations: usize) -> Vec<Result<u64, ErrorKind>> {
    let inputs = std::iter::repeat_n(Inputs::new(), iterations);
    let outcomes: Vec<_> = if one_of(&[true, false]) {
        inputs.map(|inputs| runtime.run(inputs)).collect()
    } else {
        runtime.pipeline(inputs).collect()
    };
    let summary = |outcome: crate::Result<crate::Outputs>| match outcome {
        Ok(outputs) => Ok(outputs.iteration()),
        Err(error) => Err(error.kind()),
    };
    outcomes.into_iter().map(summary).collect()
}

/// Checks that its node's parents and its own last iteration have finished.
struct InOrder {
    gauge: Arc<Gauge>,
    finished: Arc<std::sync::Mutex<Vec<(u64, String)>>>,
}

impl HostOperator for InOrder {
    fn run(&mut self, step: &HostStep<'_>) -> Result<(), BoxError> {
        let (iteration, name) = (step.iteration(), step.node().name());
        let has_finished = |iteration, name: &str| {
            self.finished.lock().unwrap().contains(&(iteration, name.to_owned()))
        };
        let (_, parents) = DIAMOND_NODES.iter().find(|node| node.0 == name).unwrap();
        assert!(parents.iter().all(|parent| has_finished(iteration, parent)));
        assert!(iteration == 0 || has_finished(iteration - 1, name));
        self.gauge.work();
        self.finished.lock().unwrap().push((iteration, name.to_owned()));
        Ok(())
    }
}

#[test]
fn steps_run_once_in_order_and_within_their_limit() {
    explore(|| {
        let (threads, step_threads) = one_of(&[(1, 1), (2, 2), (3, 2), (3, 3), (2, 1)]);
        let pool = options(threads).step_threads(step_threads).build().unwrap();
        let (gauge, finished) = (Arc::new(Gauge::default()), Arc::default());
        let shared = gauge.clone();
        let builder = Runtime::builder(&DIAMOND).target(Target::Cpu).pool(pool);
        let builder = builder.host_operator(STEP, move |_| {
            Ok(InOrder { gauge: shared.clone(), finished: Arc::clone(&finished) })
        });
        assert_eq!(iterate(&mut builder.build().unwrap(), 3), [Ok(0), Ok(1), Ok(2)]);
        assert_eq!(gauge.done.load(SeqCst), 3 * 4);
        assert!(gauge.peak.load(SeqCst) <= step_threads);
    });
}

#[test]
fn each_ready_step_gets_a_thread() {
    explore(|| {
        let both_running = Barrier::new(2);
        let mut runtime = runtime(&DIAMOND, &any_pool(one_of(&[2, 3])), move |step| {
            if ["b", "c"].contains(&step.node().name()) {
                both_running.wait();
            }
            Ok(())
        });
        for iteration in 0..2 {
            assert_eq!(runtime.run(Inputs::new()).unwrap().iteration(), iteration);
        }
    });
}

#[test]
fn runtimes_share_a_budget() {
    explore(|| {
        let threads = one_of(&[1, 2]);
        let (pool, gauge) = (any_pool(threads), Arc::default());
        let two_iterations = || {
            let mut runtime = measured_runtime(&PAIR, &pool, &gauge);
            assert_eq!(iterate(&mut runtime, 2), [Ok(0), Ok(1)]);
        };
        thread::scope(|scope| {
            scope.spawn(two_iterations);
            two_iterations();
        });
        assert!(gauge.peak.load(SeqCst) <= threads);
    });
}

#[test]
fn steps_can_take_turns_at_another_runtime_of_their_pool() {
    explore(|| {
        let (pool, gauge) = (any_pool(one_of(&[1, 2, 3])), Arc::default());
        let inner = Mutex::new(measured_runtime(&PAIR, &pool, &gauge));
        let mut outer = runtime(&PAIR, &pool, move |_| {
            assert!(iterate(&mut inner.lock().unwrap(), 2).iter().all(Result::is_ok));
            Ok(())
        });
        outer.run(Inputs::new()).unwrap();
        assert_eq!(gauge.done.load(SeqCst), 2 * 2 * 2);
    });
}

#[test]
fn an_error_fails_only_its_iteration() {
    explore(|| {
        let mut runtime = runtime(&PAIR, &any_pool(2), |step| match step.iteration() {
            1 => Err("on purpose".into()),
            _ => Ok(()),
        });
        assert_eq!(iterate(&mut runtime, 4), [Ok(0), Err(ErrorKind::Operator), Ok(2), Ok(3)]);
    });
}

#[test]
fn a_panic_reaches_the_caller_once_no_step_is_under_way() {
    explore(|| {
        let gauge = Arc::new(Gauge::default());
        let shared = gauge.clone();
        let mut runtime = runtime(&DIAMOND, &any_pool(2), move |step| {
            shared.work();
            if step.node().name() == "b" { panic_quietly() } else { Ok(()) }
        });
        assert_eq!(iterate(&mut runtime, 2), [Err(ErrorKind::Poisoned); 2]);
        assert_eq!(gauge.now.load(SeqCst), 0);
    });
}

#[test]
fn dropping_waits_for_steps_and_frees_the_operators() {
    explore(|| {
        let gauge = Arc::default();
        let mut runtime = measured_runtime(&DIAMOND, &any_pool(2), &gauge);
        for _ in 0..2 {
            runtime.submit(Inputs::new()).unwrap();
        }
        if one_of(&[true, false]) {
            runtime.receive().unwrap().unwrap();
        }
        drop(runtime);
        assert_eq!((gauge.now.load(SeqCst), Arc::strong_count(&gauge)), (0, 1));
    });
}

#[test]
fn any_part_of_a_step_can_drop_the_runtime() {
    explore(|| {
        let holder = Arc::new(Mutex::new(None));
        let (handle, (alive, freed)) = (holder.clone(), mpsc::channel::<()>());
        let last_part = one_of(&[0, 1]);
        let runtime = runtime(&PAIR, &any_pool(3), move |step| {
            let _held_by_the_operator = &alive;
            step.pool().parallel_for(2, |parts| {
                if parts.contains(&last_part) {
                    let runtime: Option<Runtime> = handle.lock().unwrap().take();
                    drop(runtime);
                }
            });
            Ok(())
        });
        holder.lock().unwrap().insert(runtime).submit(Inputs::new()).unwrap();
        assert!(freed.recv().is_err());
    });
}

#[test]
fn a_lock_that_another_threads_loop_wants_may_be_held_to_run_and_drop() {
    explore(|| {
        // The loop can block every permit, unless the caller is one that may not run steps.
        let (pool, parts) = match one_of(&[true, false]) {
            true => (options(one_of(&[2, 3])).build().unwrap(), 3),
            false => (options(3).on_start(|_| {}).build().unwrap(), 2),
        };
        let (gauge, lock) = (Arc::default(), Mutex::new(()));
        let mut runtime = measured_runtime(&DIAMOND, &pool, &gauge);
        thread::scope(|scope| {
            let _held = lock.lock().unwrap();
            scope.spawn(|| pool.parallel_for(parts, |_| drop(lock.lock())));
            assert_eq!(iterate(&mut runtime, 2), [Ok(0), Ok(1)]);
            drop(runtime);
        });
    });
}

#[test]
fn a_lock_that_a_later_iterations_loop_wants_may_be_held_to_receive() {
    explore(|| {
        let (gauge, lock) = (Gauge::default(), Arc::new(Mutex::new(())));
        let wanted = lock.clone();
        let mut runtime = runtime(&PAIR, &options(3).build().unwrap(), move |step| {
            if (step.iteration(), step.node().name()) == (1, "a") {
                step.pool().parallel_for(2, |_| drop(wanted.lock()));
            }
            gauge.work();
            Ok(())
        });
        let held = lock.lock().unwrap();
        for _ in 0..2 {
            runtime.submit(Inputs::new()).unwrap();
        }
        assert_eq!(runtime.receive().unwrap().unwrap().iteration(), 0);
        drop(held);
        assert_eq!(runtime.receive().unwrap().unwrap().iteration(), 1);
    });
}
