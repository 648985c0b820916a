//! Safe code of the user's that panics, blocks or calls back where it is least expected.
#![cfg(all(feature = "cli", feature = "cudarc-0_19"))]

#[path = "../driver/mod.rs"]
mod driver;
mod dropping;
mod locks;
mod logger;
mod panics;
#[path = "../pool/support.rs"]
#[allow(dead_code, reason = "the tests of the pool use the rest")]
mod support;

use std::{
    error::Error,
    fmt,
    panic::resume_unwind,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use streamplan::{
    Backend, CompileOptions, Graph, NodeSpec, Plan, Pool, Runtime, RuntimeBuilder, Target,
};

/// The operator of every node.
const STEP: &str = "test.step";

fn compile(nodes: impl IntoIterator<Item = NodeSpec>) -> Plan {
    let mut graph = Graph::builder("user_code");
    for node in nodes {
        graph.node(node);
    }
    graph.build().unwrap().compile(&CompileOptions::new()).unwrap()
}

/// A runtime on the CPU for this many independent steps.
fn side_by_side(steps: usize, pool: &Pool) -> RuntimeBuilder {
    let node = |index| NodeSpec::new(format!("n{index}"), STEP, Backend::Cpu);
    Runtime::builder(&compile((0..steps).map(node))).target(Target::Cpu).pool(pool.clone())
}

fn pool(threads: usize) -> Pool {
    Pool::builder().threads(threads).build().unwrap()
}

/// A start hook keeps steps off the caller's thread.
fn workers_only(threads: usize) -> Pool {
    Pool::builder().threads(threads).on_start(|_| {}).build().unwrap()
}

/// Turns a hang into a failure.
fn must_end(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    // Some tests make the default size too large for a thread to start.
    let thread = thread::Builder::new().stack_size(2 << 20).spawn(move || {
        let _alive = alive;
        test();
    });
    let outcome = ended.recv_timeout(Duration::from_secs(60));
    assert_eq!(outcome, Err(RecvTimeoutError::Disconnected), "the test hangs");
    if let Err(panic) = thread.unwrap().join() {
        resume_unwind(panic);
    }
}

/// An error, or a panic's payload, that calls a function when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl<F: FnMut()> fmt::Display for OnDrop<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the user's error")
    }
}

impl<F: FnMut()> fmt::Debug for OnDrop<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<F: FnMut()> Error for OnDrop<F> {}
