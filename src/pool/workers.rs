//! One pool's workers and open loops, and how permits pass to them.

use std::{
    marker::PhantomData,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
};

use super::{
    affinity::Pinning,
    budget::{Budget, PolledCount, WorkerSource},
    loops::{Body, Loop, Split},
    owner::Owner,
    warnings::{log_warnings, warn_once},
    worker::{Assignment, Hook, Job, Worker},
};
use crate::{
    Result,
    sync::{AtomicBool, Mutex},
    user_code,
};

/// Each thread that enters a loop wakes this many more, so that a wide loop fills quickly and a
/// short one wakes few.
const FAN_OUT: usize = 2;

pub(super) struct Workers {
    pub budget: Arc<Budget>,
    pub pinning: Arc<Pinning>,
    hook: Option<Hook>,
    threads: Mutex<Threads>,
    has_worker: AtomicBool,
    /// Loops that can use another thread, oldest first.
    loops: Mutex<Vec<Arc<Loop>>>,
    /// The length of `loops`.
    open: PolledCount,
}

#[derive(Default)]
struct Threads {
    /// The last one is the likeliest to be awake.
    idle: Vec<Arc<Worker>>,
    started: usize,
}

/// What came of looking for a loop to help with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Help {
    Given,
    NotNeeded,
    /// A loop that this thread may not enter could use its permit.
    NeededElsewhere,
}

/// One of the budget's permits, held by a thread that is not a worker.
pub(crate) struct Permit {
    workers: Arc<Workers>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.workers.budget.unclaim() {
            self.workers.free_permit();
        }
    }
}

impl Workers {
    pub fn new(budget: Arc<Budget>, pinning: Pinning, hook: Option<Hook>) -> Arc<Self> {
        let (threads, has_worker, loops, open) = Default::default();
        Arc::new(Self {
            budget,
            pinning: Arc::new(pinning),
            hook,
            threads,
            has_worker,
            loops,
            open,
        })
    }

    /// Whether any thread is as good as a worker.
    pub fn admits_callers(&self) -> bool {
        self.hook.is_none() && !self.pinning.is_pinned()
    }

    /// This thread's permit again, or else a free one if it `may_take` one.
    pub fn permit(self: &Arc<Self>, may_take: bool) -> Option<Permit> {
        let has_permit = self.budget.claim(|| may_take && self.budget.take_permit());
        has_permit.then(|| Permit { workers: self.clone(), stays_on_its_thread: PhantomData })
    }

    pub fn spawn(self: &Arc<Self>, job: Job) -> Result<()> {
        // With one worker every job gets to run, even if no other thread can be started.
        if !self.has_worker.load(SeqCst) {
            let mut threads = self.threads.lock();
            if threads.started == 0 {
                let worker = self.start_worker(&mut threads)?;
                threads.idle.push(worker);
            }
        }
        self.budget.submit(self.clone(), job);
        Ok(())
    }

    fn start_worker(&self, threads: &mut Threads) -> Result<Arc<Worker>> {
        let worker = Worker::start(threads.started, self.pinning.clone(), self.hook.clone())?;
        threads.started += 1;
        self.has_worker.store(true, SeqCst);
        Ok(worker)
    }

    /// What a worker's thread does from being woken until it sleeps again.
    fn serve(self: &Arc<Self>, worker: &Arc<Worker>, first: Assignment) {
        let mut next = Some(first);
        while let Some(assignment) = next {
            self.budget.claim(|| true);
            // Those of this thread's start, and of any worker that the system has refused.
            log_warnings();
            match assignment {
                Assignment::Run(job) => {
                    // A job reports its own failure; here it only must not take the permit with it.
                    let _ = user_code::catch(job);
                    self.help_until_a_job_waits();
                }
                Assignment::Assist(caller) => {
                    self.help_until_a_job_waits();
                    // If a job took this worker away, the loop may call another.
                    caller.release_recruit();
                }
            }
            self.budget.unclaim();
            self.dismiss(worker.clone());
            next = worker.await_call();
        }
    }

    fn help_until_a_job_waits(self: &Arc<Self>) {
        while !self.budget.has_queued_jobs() && self.assist(None) == Help::Given {}
    }

    /// Takes back a worker and its permit. If work is waiting, this calls the same worker again.
    fn dismiss(self: &Arc<Self>, worker: Arc<Worker>) {
        self.threads.lock().idle.push(worker);
        self.free_permit();
    }

    fn free_permit(self: &Arc<Self>) {
        self.budget.free_permit();
        if self.open.0.load(SeqCst) > 0 {
            let short = self.loops.lock().iter().find(|open| open.wants_recruits()).cloned();
            if let Some(short) = short {
                self.recruit(&short);
            }
        }
    }

    /// Runs a loop with whatever help there is. A caller that finds no permit runs it all the same:
    /// the permits may belong to threads that wait for this one.
    pub fn share(self: &Arc<Self>, split: Split, body: &Body<'_>) {
        let _counted = Owner::of_this_thread().is_none().then(|| self.budget.begin_users_loop());
        let _permit = self.permit(true);
        Loop::lead(
            split,
            body,
            |shared| {
                self.edit_loops(|loops| loops.push(shared.clone()));
                self.recruit(shared);
            },
            |shared| self.close(shared),
        );
        // The system may have refused a helper.
        log_warnings();
    }

    /// Runs parts of the oldest open loop that `latest` covers, or of any if that is `None`.
    #[inline]
    pub fn assist(self: &Arc<Self>, latest: Option<Owner>) -> Help {
        if self.open.0.load(Relaxed) > 0 { self.join_a_loop(latest) } else { Help::NotNeeded }
    }

    fn join_a_loop(self: &Arc<Self>, latest: Option<Owner>) -> Help {
        let (mut joined, mut any_left) = (None, false);
        self.edit_loops(|loops| {
            loops.retain(|open| {
                let may_enter = latest.is_none_or(|latest| latest.covers(open.owner));
                if joined.is_none() && may_enter && open.admit() {
                    joined = Some(open.clone());
                }
                open.has_room()
            });
            any_left = !loops.is_empty();
        });
        match joined {
            Some(shared) => {
                self.recruit(&shared);
                if shared.help() { Help::Given } else { Help::NotNeeded }
            }
            None if any_left => Help::NeededElsewhere,
            None => Help::NotNeeded,
        }
    }

    fn recruit(self: &Arc<Self>, shared: &Arc<Loop>) {
        for _ in 0..FAN_OUT {
            if !shared.wants_recruits() || !self.budget.take_permit() {
                return;
            }
            shared.count_recruit();
            match self.idle_worker() {
                Some(worker) => self.clone().call(worker, Assignment::Assist(shared.clone())),
                None => return self.budget.free_permit(),
            }
        }
    }

    fn close(&self, shared: &Arc<Loop>) {
        // This thread opened the loop, so a zero means that another has closed it.
        if self.open.0.load(Relaxed) > 0 {
            self.edit_loops(|loops| loops.retain(|open| !Arc::ptr_eq(open, shared)));
        }
    }

    fn edit_loops(&self, edit: impl FnOnce(&mut Vec<Arc<Loop>>)) {
        let mut loops = self.loops.lock();
        edit(&mut loops);
        self.open.0.store(loops.len(), SeqCst);
    }

    #[cfg(test)]
    pub fn started(&self) -> usize {
        self.threads.lock().started
    }
}

impl WorkerSource for Workers {
    fn idle_worker(&self) -> Option<Arc<Worker>> {
        let mut threads = self.threads.lock();
        if let Some(worker) = threads.idle.pop() {
            return Some(worker);
        }
        let started = self.start_worker(&mut threads);
        drop(threads);
        if let Err(error) = &started {
            warn_once(format!("{error}; going on with fewer threads"));
        }
        started.ok()
    }

    fn call(self: Arc<Self>, worker: Arc<Worker>, assignment: Assignment) {
        if let Err(assignment) = worker.offer(assignment) {
            let woken = worker.clone();
            worker.wake(move || self.serve(&woken, assignment));
        }
    }
}
