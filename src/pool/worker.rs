//! One worker thread: starting it, and handing it work whether it is awake or asleep.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{affinity::Pinning, linger::linger_until, loops::Loop, warnings::warn_once};
use crate::{
    Error, ErrorKind, Result,
    sync::{AtomicBool, JobThread, Mutex},
    user_code::{self, Contained},
};

pub(super) type Job = Box<dyn FnOnce() + Send>;
pub(super) type Hook = Arc<Contained<Box<dyn Fn(usize) + Send + Sync>>>;

/// What a worker is called for. A permit comes with it.
pub(super) enum Assignment {
    Run(Job),
    /// Help with any loop. This is the one that called.
    Assist(Arc<Loop>),
}

pub(super) struct Worker {
    thread: JobThread,
    mailbox: Mutex<Mailbox>,
    /// Whether the mailbox holds an assignment, for polling.
    called: AtomicBool,
}

#[derive(Default)]
struct Mailbox {
    assignment: Option<Assignment>,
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

    /// Gives an idle worker an assignment. One that is still awake finds it with
    /// [`Self::await_call`]. For one that is asleep the assignment is handed back, to be passed on
    /// through [`Self::wake`].
    pub fn offer(&self, assignment: Assignment) -> Result<(), Assignment> {
        let mut mailbox = self.mailbox.lock();
        debug_assert!(mailbox.assignment.is_none(), "only an idle worker is called");
        if !std::mem::replace(&mut mailbox.awake, true) {
            return Err(assignment);
        }
        mailbox.assignment = Some(assignment);
        self.called.store(true, Relaxed);
        Ok(())
    }

    pub fn wake(&self, serve: impl FnOnce() + Send + 'static) {
        self.thread.spawn(serve);
    }

    /// On the worker's thread: its next assignment, unless none comes soon and it is to sleep.
    pub fn await_call(&self) -> Option<Assignment> {
        linger_until(|| self.called.load(Relaxed));
        let mut mailbox = self.mailbox.lock();
        self.called.store(false, Relaxed);
        mailbox.awake = mailbox.assignment.is_some();
        mailbox.assignment.take()
    }
}
