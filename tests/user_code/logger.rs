//! Loggers that call back into the crate, and then panic. A process has one logger, so each test
//! has a process.

use std::sync::{
    Arc, Barrier, Mutex, OnceLock,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use cudarc::driver::sys::CUresult;
use rustix::process::{Resource, Rlimit, setrlimit};
use streamplan::{
    Backend, CompileOptions, Graph, ImageFolder, Info, Inputs, NodeSpec, Pool, Runtime, Target,
};

use crate::{
    STEP, compile,
    driver::Session,
    must_end, pool, side_by_side,
    support::{isolated, wait_until},
    workers_only,
};

struct Logger {
    subject: &'static str,
    call_back: Box<dyn Fn() + Send + Sync>,
    called_back: AtomicBool,
}

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        if record.args().to_string().contains(self.subject) {
            (self.call_back)();
            self.called_back.store(true, SeqCst);
            panic!("in the logger");
        }
    }

    fn flush(&self) {}
}

/// Sets a logger that reacts to messages about `subject`, and returns whether it has done so.
fn on_message(
    subject: &'static str,
    call_back: impl Fn() + Send + Sync + 'static,
) -> &'static AtomicBool {
    static LOGGER: OnceLock<Logger> = OnceLock::new();
    let call_back = Box::new(call_back);
    let logger = LOGGER.get_or_init(|| Logger { subject, call_back, called_back: false.into() });
    log::set_logger(logger).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    &logger.called_back
}

#[test]
fn while_the_shared_pool_is_built() {
    let variables = [("STREAMPLAN_AFFINITY", "numa:9999")];
    isolated("logger::while_the_shared_pool_is_built", &variables, || {
        must_end(|| {
            let warned = on_message("is not applied", || drop(Pool::shared().unwrap()));
            Pool::shared().unwrap();
            assert!(warned.load(SeqCst));
        });
    });
}

#[test]
fn while_the_tuning_file_is_read() {
    isolated("logger::while_the_tuning_file_is_read", &[], || {
        must_end(|| {
            let folder = tempfile::tempdir().unwrap();
            let pool = Pool::builder().tuning_file(folder.path()).build().unwrap();
            let same = pool.clone();
            let warned = on_message("is not a file", move || drop(Info::gather(&same)));
            side_by_side(1, &pool).host_fn(STEP, |_| Ok(())).build().unwrap();
            assert!(warned.load(SeqCst));
        });
    });
}

#[test]
fn when_the_system_refuses_a_second_worker() {
    let variables = [("RUST_MIN_STACK", "268435456")];
    isolated("logger::when_the_system_refuses_a_second_worker", &variables, || {
        must_end(|| {
            let pool = workers_only(3);
            let mut first = side_by_side(1, &pool).host_fn(STEP, |_| Ok(())).build().unwrap();
            first.run(Inputs::new()).unwrap();
            leave_no_room_for_a_stack();

            // Submitting takes the lock of the pool's queue.
            let first = Mutex::new(first);
            let warned = on_message("going on with fewer threads", move || {
                first.lock().unwrap().submit(Inputs::new()).unwrap();
            });
            let submitted = Arc::new(Barrier::new(2));
            let in_operator = submitted.clone();
            let builder = side_by_side(2, &pool).host_fn(STEP, move |step| {
                if step.node().name() == "n0" {
                    in_operator.wait();
                }
                Ok(())
            });
            let mut second = builder.build().unwrap();
            second.submit(Inputs::new()).unwrap();
            submitted.wait();
            second.receive().unwrap().unwrap();
            wait_until(|| warned.load(SeqCst));
        });
    });
}

fn leave_no_room_for_a_stack() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let kibibytes: u64 = size.trim_end_matches("kB").trim().parse().unwrap();
    let limit = Some((kibibytes << 10) + (128 << 20));
    setrlimit(Resource::As, Rlimit { current: limit, maximum: limit }).unwrap();
}

#[test]
fn when_the_trace_is_full() {
    isolated("logger::when_the_trace_is_full", &[], || {
        must_end(|| {
            let node = |index| NodeSpec::new(format!("n{index}"), STEP, Backend::Cpu).cost_us(0.0);
            let builder = Runtime::builder(&compile((0..1000).map(node))).target(Target::Cpu);
            let builder = builder.pool(pool(1)).trace(true).host_fn(STEP, |_| Ok(()));
            let mut runtime = builder.build().unwrap();
            let warned = on_message("the trace is full", || {});
            for _ in 0..1001 {
                runtime.run(Inputs::new()).unwrap();
            }
            assert!(warned.load(SeqCst));
        });
    });
}

/// Reads one good picture and an empty file, and returns how many samples came.
fn read_pictures(parameters: &str) -> usize {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy("plans/photos/rocket/rocket.jpg", folder.path().join("good.jpg")).unwrap();
    std::fs::write(folder.path().join("empty.jpg"), b"").unwrap();
    let graph = format!(
        r#"(outputs: ["small"], nodes: [
            (name: "images", op: "read_images", backend: Cpu, params: (batch: 2, {parameters})),
            (name: "small", op: "center_crop", backend: Cpu, inputs: ["images"], params: (size: 64))])"#
    );
    let plan = Graph::parse(&graph).unwrap().compile(&CompileOptions::new()).unwrap();
    let source = ImageFolder::new(folder.path()).skip_broken(true);
    let builder = Runtime::builder(&plan).target(Target::Cpu).source("images", source);
    let outputs = builder.build().unwrap().run(Inputs::new()).unwrap();
    outputs.get("small").unwrap().shape()[0]
}

#[test]
fn when_a_picture_is_skipped() {
    isolated("logger::when_a_picture_is_skipped", &[], || {
        let warned = on_message("skipped", || {});
        assert_eq!(read_pictures(""), 1);
        assert!(warned.load(SeqCst));
    });
}

#[test]
fn when_a_picture_is_scaled_down() {
    isolated("logger::when_a_picture_is_scaled_down", &[], || {
        let warned = on_message("is scaled down", || {});
        assert_eq!(read_pictures("max_size: 16"), 1);
        assert!(warned.load(SeqCst));
    });
}

#[test]
fn when_replay_is_given_up() {
    isolated("logger::when_replay_is_given_up", &[], || {
        must_end(|| {
            let _session = Session::new(0);
            let warned = on_message("not in a CUDA graph", || {});
            let plan = compile([NodeSpec::new("n", STEP, Backend::Gpu)]);
            let builder = Runtime::builder(&plan).target(Target::Cuda(0));
            // SAFETY: it queues no work.
            let builder = unsafe {
                builder.device_fn(STEP, |step| {
                    // A step that reads this cannot be replayed.
                    step.iteration();
                    Ok(())
                })
            };
            let mut runtime = builder.build().unwrap();
            for _ in 0..2 {
                runtime.run(Inputs::new()).unwrap();
            }
            assert!(warned.load(SeqCst));
        });
    });
}

#[test]
fn when_handles_are_freed_after_a_fault() {
    isolated("logger::when_handles_are_freed_after_a_fault", &[], || {
        let session = Session::new(0);
        let logged = on_message("ILLEGAL_ADDRESS", || {});
        let graph = r#"(inputs: [(name: "x", dtype: F32, shape: [1], device: Gpu)],
            nodes: [(name: "y", op: "neg", backend: Gpu, inputs: ["x"])], outputs: ["y"])"#;
        let plan = Graph::parse(graph).unwrap().compile(&CompileOptions::new()).unwrap();
        let mut runtime = Runtime::builder(&plan).target(Target::Cuda(0)).build().unwrap();
        session.fault_kernel(1, CUresult::CUDA_ERROR_ILLEGAL_ADDRESS);
        runtime.run(Inputs::new().host("x", &[1], &[1.0f32])).unwrap_err();
        drop(runtime);
        assert!(logged.load(SeqCst));
        session.assert_clean();
    });
}
