//! Waiting without the GIL, in a way that Ctrl-C can end.
//!
//! A thread that waits for an iteration also runs its steps, and cannot be called back from one.
//! So Python's main thread, the only one that hears signals, has a helper wait in its place, and
//! sleeps. If it is interrupted, the helper finishes alone, and a new one serves the next call.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use pyo3::prelude::*;
use streamplan::ErrorKind;

use crate::{
    callback::call_helper,
    error::refusal,
    messages,
    process::{Process, lock},
};

/// How often the main thread looks for a signal.
const POLL: Duration = Duration::from_millis(25);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    /// Each of these holds for the process that stands beside it.
    static IS_MAIN: Cell<Option<(&'static Process, bool)>> = const { Cell::new(None) };
    static IDLE_HELPER: Cell<Option<(&'static Process, Sender<Job>)>> = const { Cell::new(None) };
}

/// Runs short work on this thread, without the GIL.
pub fn briefly<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    messages::listen();
    let result = py.detach(work);
    messages::deliver(py)?;
    Ok(result)
}

/// Runs work that may be long. If a signal's handler raises, the work goes on unobserved.
pub fn wait<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let process = Process::current();
    if !is_main_thread(py, process)? {
        return briefly(py, work);
    }
    messages::listen();
    let helper = match IDLE_HELPER.take() {
        Some((made_in, helper)) if made_in.is_current() => helper,
        inherited => {
            std::mem::forget(inherited);
            start_helper(py)?
        }
    };
    let (sender, mut receiver) = mpsc::sync_channel(1);
    let job = move || _ = sender.send(panic::catch_unwind(AssertUnwindSafe(work)));
    helper.send(Box::new(job)).expect("a helper outlives its sender");
    let outcome = loop {
        match receive(py, &mut receiver, POLL) {
            Ok(outcome) => break outcome,
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => unreachable!("a job always answers"),
        }
        // A signal's handler may have forked.
        process.check(py, "call")?;
    };
    IDLE_HELPER.set(Some((process, helper)));
    let result = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
    messages::deliver(py)?;
    Ok(result)
}

/// A value that threads take turns with. One that waits goes before one that comes back for more.
#[derive(Default)]
pub struct Turns<S> {
    next_in_line: Mutex<()>,
    value: Mutex<S>,
}

impl<S> Turns<S> {
    pub fn new(value: S) -> Self {
        Self { next_in_line: Mutex::new(()), value: Mutex::new(value) }
    }

    pub fn take(&self) -> MutexGuard<'_, S> {
        let _next = lock(&self.next_in_line);
        lock(&self.value)
    }
}

/// As [`wait`], for work on something that threads take turns with. Work that is interrupted
/// before its turn is never done, so it cannot come after a later call's.
pub fn wait_with<S: Send + 'static, T: Send + 'static>(
    py: Python<'_>,
    shared: Arc<Turns<S>>,
    work: impl FnOnce(&mut S) -> T + Send + 'static,
) -> PyResult<T> {
    let wanted = Arc::new(AtomicBool::new(true));
    let is_wanted = wanted.clone();
    let result = wait(py, move || {
        let mut turn = shared.take();
        is_wanted.load(SeqCst).then(|| work(&mut turn))
    });
    wanted.store(false, SeqCst);
    Ok(result?.expect("it was wanted until now"))
}

/// Drops something whose drop waits for steps, which may need the GIL or never end. Once
/// `patience` is over, another thread goes on waiting.
pub fn dispose(py: Python<'_>, value: impl Send + 'static, patience: Duration) {
    // If no thread can be had, it must leak.
    let value = std::mem::ManuallyDrop::new(value);
    let (sender, mut receiver) = mpsc::channel::<()>();
    let free = move || drop((std::mem::ManuallyDrop::into_inner(value), sender));
    let started = thread::Builder::new().name("sp-drop".into()).spawn(free);
    if started.is_ok() && !Process::current().has_stranded_steps() {
        let _ = receive(py, &mut receiver, patience);
    }
}

fn receive<T: Send>(
    py: Python<'_>,
    receiver: &mut Receiver<T>,
    patience: Duration,
) -> Result<T, RecvTimeoutError> {
    py.detach(move || receiver.recv_timeout(patience))
}

fn start_helper(py: Python<'_>) -> PyResult<Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let serve = move || {
        for job in jobs {
            job();
        }
    };
    match thread::Builder::new().name("sp-caller".into()).stack_size(STACK_BYTES).spawn(serve) {
        Ok(_) => Ok(sender),
        Err(cause) => Err(refusal(py, ErrorKind::Limit, format!("cannot start a thread: {cause}"))),
    }
}

fn is_main_thread(py: Python<'_>, process: &'static Process) -> PyResult<bool> {
    if let Some((asked_in, is_main)) = IS_MAIN.get()
        && std::ptr::eq(asked_in, process)
    {
        return Ok(is_main);
    }
    let is_main = call_helper(py, ("streamplan._hooks", "is_main_thread"), ())?.extract()?;
    IS_MAIN.set(Some((process, is_main)));
    Ok(is_main)
}
