//! How host steps use the pool.

use std::{
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use streamplan::{
    Backend, Graph, Inputs, NodeSpec, Parallelism, Plan, Policy, Pool, Runtime, RuntimeBuilder,
    Target,
};

use crate::compile;

/// Host nodes of the operator `test.step`: a name, a cost and the nodes before it.
fn plan(nodes: &[(&str, Option<f64>, &[&str])]) -> Plan {
    let mut graph = Graph::builder("threads");
    for &(name, cost, after) in nodes {
        graph.node(
            cost.into_iter().fold(
                NodeSpec::new(name, "test.step", Backend::Cpu).after(after),
                NodeSpec::cost_us,
            ),
        );
    }
    compile(&graph.build().unwrap(), Policy::Auto)
}

fn on_cpu(plan: &Plan, pool: Pool) -> RuntimeBuilder {
    Runtime::builder(plan).target(Target::Cpu).pool(pool)
}

fn pool(threads: usize) -> Pool {
    Pool::builder().threads(threads).build().unwrap()
}

#[test]
fn independent_steps_of_unknown_cost_run_side_by_side() {
    let barrier = Barrier::new(3);
    let plan = plan(&[("a", None, &[]), ("b", None, &[]), ("c", None, &[])]);
    let met = Arc::new(AtomicUsize::new(0));
    let count = met.clone();
    let builder = on_cpu(&plan, pool(3)).host_fn("test.step", move |_| {
        count.fetch_add(usize::from(barrier.wait().is_leader()), SeqCst);
        Ok(())
    });
    let mut runtime = builder.build().unwrap();
    (0..50).for_each(|_| drop(runtime.run(Inputs::new()).unwrap()));
    assert_eq!(met.load(SeqCst), 50);
}

#[test]
fn trifling_steps_run_inline_unless_parallelism_is_forced() {
    // A plan stores an unstated cost as 1 too.
    let plan = plan(&[("a", Some(0.1), &[]), ("b", Some(1.0), &[])]);
    let plan = Plan::parse(&plan.to_ron()).unwrap();
    let threads_used = |pool: Pool| {
        let (sender, seen) = std::sync::mpsc::channel();
        let record = move |_: &streamplan::HostStep| Ok(sender.send(std::thread::current().id())?);
        let mut runtime = on_cpu(&plan, pool).host_fn("test.step", record).build().unwrap();
        runtime.submit(Inputs::new()).unwrap();
        [(); 2].map(|()| {
            seen.recv_timeout(Duration::from_secs(60)).unwrap() == std::thread::current().id()
        })
    };
    assert_eq!(threads_used(pool(2)), [true; 2]);
    assert_eq!(
        threads_used(Pool::builder().threads(2).parallel(Parallelism::Always).build().unwrap()),
        [false; 2]
    );
}

#[test]
fn steps_on_the_critical_path_go_first() {
    let cost = Some(500.0);
    let plan = plan(&[
        ("a", cost, &[]),
        ("b", cost, &[]),
        ("c", cost, &[]),
        ("d", cost, &[]),
        ("e", cost, &["d"]),
        ("f", cost, &["e"]),
    ]);
    let (started, barrier) = (Arc::new(Mutex::new(Vec::new())), Barrier::new(2));
    let log = started.clone();
    let builder = on_cpu(&plan, pool(2)).host_fn("test.step", move |step| {
        log.lock().unwrap().push(step.node().name().to_owned());
        barrier.wait();
        Ok(())
    });
    // The barrier pairs the steps up, which works out only if the chain starts at once.
    builder.build().unwrap().run(Inputs::new()).unwrap();
    assert!(started.lock().unwrap()[..2].contains(&"d".to_owned()));
}

#[test]
fn runtimes_and_their_loops_share_one_budget() {
    let plan = plan(&[("a", None, &[]), ("b", None, &[]), ("c", None, &["a"])]);
    let (pool, counts) = (pool(3), Arc::new([0, 0, 0].map(AtomicUsize::new)));
    std::thread::scope(|threads| {
        for _ in 0..4 {
            let (plan, pool, counts) = (&plan, pool.clone(), counts.clone());
            threads.spawn(move || {
                let builder = on_cpu(plan, pool).host_fn("test.step", move |step| {
                    let [now, most, total] = &*counts;
                    step.pool().parallel_for(4, |part| {
                        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
                        std::thread::sleep(Duration::from_micros(200));
                        total.fetch_add(part.len(), SeqCst);
                        now.fetch_sub(1, SeqCst);
                    });
                    Ok(())
                });
                let mut runtime = builder.build().unwrap();
                runtime
                    .pipeline((0..20).map(|_| Inputs::new()))
                    .for_each(|outputs| drop(outputs.unwrap()));
            });
        }
    });
    assert!((2..=3).contains(&counts[1].load(SeqCst)));
    assert_eq!(counts[2].load(SeqCst), 4 * 20 * 3 * 4);
}

#[test]
fn an_operator_can_run_another_plan_on_a_pool_of_one() {
    let (plan, pool, calls) =
        (plan(&[("a", None, &[]), ("b", None, &["a"])]), pool(1), Arc::new(AtomicUsize::new(0)));
    let count = calls.clone();
    let inner = on_cpu(&plan, pool.clone()).host_fn("test.step", move |_| {
        count.fetch_add(1, SeqCst);
        Ok(())
    });
    let inner = Mutex::new(inner.build().unwrap());
    let outer = on_cpu(&plan, pool).host_fn("test.step", move |_| {
        let mut inner = inner.lock().unwrap();
        Ok(inner
            .pipeline([Inputs::new(), Inputs::new()])
            .try_for_each(|outputs| outputs.map(drop))?)
    });
    outer
        .build()
        .unwrap()
        .pipeline((0..3).map(|_| Inputs::new()))
        .for_each(|outputs| drop(outputs.unwrap()));
    assert_eq!(calls.load(SeqCst), 3 * 2 * 2 * 2);
}
