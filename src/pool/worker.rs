//! A worker thread: starting it, calling it, and what it does between calls.

use std::{
    hint::spin_loop,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::{
    affinity::Pinning,
    crew::{Crew, Help},
    log_warnings,
    loops::Loop,
    warn_once,
};
use crate::{
    Error, ErrorKind, Result,
    sync::{self, AtomicBool, JobThread, Mutex},
    user_code::{self, Contained},
};

/// How long an idle thread stays awake: about what it would cost to sleep and be woken.
pub(super) const LINGER: Duration = Duration::from_micros(50);

pub(super) type Job = Box<dyn FnOnce() + Send>;
pub(super) type Hook = Arc<Contained<Box<dyn Fn(usize) + Send + Sync>>>;

/// What a worker is called for. A seat comes with it.
pub(super) enum Task {
    Run(Job),
    /// Help with any loop. This is the one that called.
    Assist(Arc<Loop>),
}

pub(super) struct Worker {
    thread: JobThread,
    mailbox: Mutex<Mailbox>,
    /// Whether the mailbox holds a task, for polling.
    called: AtomicBool,
}

#[derive(Default)]
struct Mailbox {
    task: Option<Task>,
    /// Whether the worker will look here before it sleeps.
    awake: bool,
}

impl Worker {
    pub fn start(index: usize, pinning: Arc<Pinning>, hook: Option<Hook>) -> Result<Arc<Self>> {
        let on_start = move || {
            pinning.enrol_this_thread();
            if let Some(hook) = &hook
                && user_code::catch(|| hook(index)).is_err()
            {
                warn_once("the pool's start hook panicked; the worker goes on".into());
            }
        };
        // Linux keeps 15 bytes, which is enough for the last thread that the limit allows.
        let thread =
            JobThread::start(format!("streamplan-{index}"), on_start).map_err(|cause| {
                Error::new(ErrorKind::Limit, "cannot start a worker thread").caused_by(cause)
            })?;
        Ok(Arc::new(Self { thread, mailbox: Mutex::default(), called: AtomicBool::new(false) }))
    }

    /// Gives an idle worker a task.
    pub fn call(self: Arc<Self>, crew: &Arc<Crew>, task: Task) {
        let mut mailbox = self.mailbox.lock();
        if std::mem::replace(&mut mailbox.awake, true) {
            mailbox.task = Some(task);
            self.called.store(true, Relaxed);
        } else {
            drop(mailbox);
            let (worker, crew) = (self.clone(), crew.clone());
            self.thread.spawn(move || worker.serve(&crew, task));
        }
    }

    fn serve(self: Arc<Self>, crew: &Arc<Crew>, first: Task) {
        let mut next = Some(first);
        while let Some(task) = next {
            crew.budget.claim(|| true);
            // Those of this thread's start, and of any worker that the system has refused.
            log_warnings();
            match task {
                Task::Run(job) => {
                    // A job reports its own failure; here it only must not take the seat with it.
                    let _ = user_code::catch(job);
                    help_until_a_job_waits(crew);
                }
                Task::Assist(caller) => {
                    help_until_a_job_waits(crew);
                    // If a job took this worker away, the loop may call another.
                    caller.release_recruit();
                }
            }
            crew.budget.unclaim();
            crew.dismiss(self.clone());
            next = self.await_call();
        }
    }

    fn await_call(&self) -> Option<Task> {
        linger_until(|| self.called.load(Relaxed));
        let mut mailbox = self.mailbox.lock();
        self.called.store(false, Relaxed);
        mailbox.awake = mailbox.task.is_some();
        mailbox.task.take()
    }
}

fn help_until_a_job_waits(crew: &Arc<Crew>) {
    while !crew.budget.has_queued_jobs() && crew.assist(None) == Help::Given {}
}

/// Spins until `ready`, for at most [`LINGER`].
pub(super) fn linger_until(ready: impl Fn() -> bool) {
    let mut deadline = None;
    loop {
        for _ in 0..sync::spin_rounds(32) {
            if ready() {
                return;
            }
            spin_loop();
        }
        let now = Instant::now();
        if now >= *deadline.get_or_insert(now + LINGER) || sync::is_exploring() {
            return;
        }
    }
}
