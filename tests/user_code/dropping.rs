//! Dropping a runtime from code that the runtime is waiting for.

use std::{
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use streamplan::{
    Backend, BoxError, CompileOptions, Graph, HostStep, Inputs, NodeSpec, Pool, Runtime, Target,
};

use crate::{
    OnDrop, STEP, compile, driver::Session, must_end, pool, side_by_side, support::wait_until,
    workers_only,
};

/// Holds a runtime where its own operators can reach it.
#[derive(Default)]
struct Holder {
    runtime: Mutex<Option<Runtime>>,
    drop_returned: AtomicBool,
}

impl Holder {
    fn drop_runtime(&self) {
        let runtime = self.runtime.lock().unwrap().take();
        if let Some(runtime) = runtime {
            drop(runtime);
            self.drop_returned.store(true, SeqCst);
        }
    }

    /// Submits an iteration, and waits until the runtime and its operators have been dropped.
    fn see_out(self: Arc<Self>, runtime: Runtime, inputs: Inputs) {
        self.runtime.lock().unwrap().insert(runtime).submit(inputs).unwrap();
        wait_until(|| self.drop_returned.load(SeqCst));
        // The operators have the other handles.
        wait_until(|| Arc::strong_count(&self) == 1);
    }
}

fn dropped_by(
    steps: usize,
    pool: &Pool,
    operator: impl Fn(&Arc<Holder>, &HostStep) -> Result<(), BoxError> + Send + Sync + 'static,
) {
    let holder = Arc::new(Holder::default());
    let handle = holder.clone();
    let builder = side_by_side(steps, pool).host_fn(STEP, move |step| operator(&handle, step));
    holder.see_out(builder.build().unwrap(), Inputs::new());
}

#[test]
fn an_operator_can_drop_its_runtime_and_keep_its_buffers() {
    let graph = r#"(inputs: [(name: "x", dtype: U8, shape: [1048576])], outputs: ["y"], nodes: [
        (name: "n", op: "test.step", backend: Cpu, inputs: ["x"],
            outputs: [(name: "y", dtype: U8, shape: [1048576])])])"#;
    let plan = Graph::parse(graph).unwrap().compile(&CompileOptions::new()).unwrap();
    let (holder, intact) = (Arc::new(Holder::default()), Arc::new(AtomicBool::new(false)));
    let (handle, verdict) = (holder.clone(), intact.clone());
    let builder = Runtime::builder(&plan).target(Target::Cpu).pool(pool(2));
    let builder = builder.host_fn(STEP, move |step| {
        let (input, output) = (step.input::<u8>(0)?, step.output::<u8>(0)?);
        handle.drop_runtime();
        output.copy_from_slice(input);
        verdict.store(output.iter().all(|&byte| byte == 7), SeqCst);
        Ok(())
    });
    let inputs = Inputs::new().host("x", &[1 << 20], &vec![7u8; 1 << 20]);
    holder.see_out(builder.build().unwrap(), inputs);
    assert!(intact.load(SeqCst));
}

#[test]
fn a_helper_in_an_operators_loop_can_drop_the_runtime() {
    dropped_by(1, &pool(2), |holder, step| {
        let (leader, both_inside) = (thread::current().id(), Barrier::new(2));
        step.pool().parallel_for(2, |_| {
            both_inside.wait();
            if thread::current().id() != leader {
                holder.drop_runtime();
            }
        });
        Ok(())
    });
}

#[test]
fn an_operators_error_can_drop_the_runtime() {
    let both_running = Barrier::new(2);
    dropped_by(2, &pool(2), move |holder, _| {
        both_running.wait();
        let holder = holder.clone();
        Err(Box::new(OnDrop(move || holder.drop_runtime())))
    });
}

#[test]
fn an_operators_payload_can_drop_the_runtime() {
    dropped_by(1, &pool(2), |holder, _| {
        let holder = holder.clone();
        std::panic::panic_any(OnDrop(move || holder.drop_runtime()))
    });
}

#[test]
fn a_plan_that_an_operator_runs_can_drop_the_outer_runtime() {
    for inner_pool in [pool(1), workers_only(1)] {
        dropped_by(1, &pool(2), move |holder, _| {
            let holder = holder.clone();
            let inner = side_by_side(1, &inner_pool).host_fn(STEP, move |_| {
                holder.drop_runtime();
                Ok(())
            });
            inner.build()?.run(Inputs::new())?;
            Ok(())
        });
    }
}

#[test]
fn a_device_operator_can_drop_its_runtime() {
    let session = Session::new(0);
    // A worker issues the step, having run the host step before it.
    let before = NodeSpec::new("before", "test.host", Backend::Cpu);
    let plan = compile([before, NodeSpec::new("n", STEP, Backend::Gpu).after(["before"])]);
    let holder = Arc::new(Holder::default());
    let handle = holder.clone();
    let builder = Runtime::builder(&plan).target(Target::Cuda(0)).pool(pool(2));
    // SAFETY: it queues no work.
    let builder = unsafe {
        builder.host_fn("test.host", |_| Ok(())).device_fn(STEP, move |_| {
            handle.drop_runtime();
            Ok(())
        })
    };
    holder.see_out(builder.build().unwrap(), Inputs::new());
    wait_until(|| session.report().live == Default::default());
}

#[test]
fn an_operator_that_drops_another_runtime_waits_for_it() {
    must_end(|| {
        let outer = side_by_side(1, &pool(1)).host_fn(STEP, |_| {
            let started = Arc::new(Barrier::new(2));
            let in_operator = started.clone();
            let inner = side_by_side(1, &workers_only(1)).host_fn(STEP, move |_| {
                in_operator.wait();
                Ok(())
            });
            let mut inner = inner.build()?;
            inner.submit(Inputs::new())?;
            started.wait();
            drop(inner);
            assert_eq!(Arc::strong_count(&started), 1);
            Ok(())
        });
        outer.build().unwrap().run(Inputs::new()).unwrap();
    });
}
