//! One pool's workers and open loops, and how seats pass to them.

use std::{
    marker::PhantomData,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
};

use super::{
    affinity::Pinning,
    budget::{Budget, Signal},
    log_warnings,
    loops::{Body, Loop, Split},
    owner::Owner,
    warn_once,
    worker::{Hook, Job, Task, Worker},
};
use crate::{
    Result,
    sync::{AtomicBool, Mutex},
};

/// Each thread that enters a loop wakes this many more, so that a wide loop fills quickly and a
/// short one wakes few.
const FAN_OUT: usize = 2;

pub(super) struct Crew {
    pub budget: Arc<Budget>,
    pub pinning: Arc<Pinning>,
    hook: Option<Hook>,
    roster: Mutex<Roster>,
    has_worker: AtomicBool,
    /// Loops that can use another thread, oldest first.
    loops: Mutex<Vec<Arc<Loop>>>,
    /// The length of `loops`.
    open: Signal,
}

#[derive(Default)]
struct Roster {
    /// The last one is the likeliest to be awake.
    idle: Vec<Arc<Worker>>,
    started: usize,
}

/// What came of looking for a loop to help with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Help {
    Given,
    NotNeeded,
    /// A loop that this thread may not enter could use its seat.
    NeededElsewhere,
}

/// One of the pool's places, held by a thread that is not a worker.
pub(crate) struct Seat {
    crew: Arc<Crew>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        if self.crew.budget.unclaim() {
            self.crew.free_seat();
        }
    }
}

impl Crew {
    pub fn new(budget: Arc<Budget>, pinning: Pinning, hook: Option<Hook>) -> Arc<Self> {
        let (roster, has_worker, loops, open) = Default::default();
        Arc::new(Self { budget, pinning: Arc::new(pinning), hook, roster, has_worker, loops, open })
    }

    /// Whether any thread is as good as a worker.
    pub fn admits_callers(&self) -> bool {
        self.hook.is_none() && !self.pinning.is_pinned()
    }

    /// This thread's seat again, or else a free one if it `may_take` one.
    pub fn seat(self: &Arc<Self>, may_take: bool) -> Option<Seat> {
        let seated = self.budget.claim(|| may_take && self.budget.take_seat());
        seated.then(|| Seat { crew: self.clone(), stays_on_its_thread: PhantomData })
    }

    pub fn spawn(self: &Arc<Self>, job: Job) -> Result<()> {
        // With one worker every job gets to run, even if no other thread can be started.
        if !self.has_worker.load(SeqCst) {
            let mut roster = self.roster.lock();
            if roster.started == 0 {
                let worker = self.start_worker(&mut roster)?;
                roster.idle.push(worker);
            }
        }
        self.budget.submit(self, job);
        Ok(())
    }

    /// Takes a worker off the idle list, or starts one.
    pub fn idle_worker(&self) -> Option<Arc<Worker>> {
        let mut roster = self.roster.lock();
        let found = roster.idle.pop().map_or_else(|| self.start_worker(&mut roster), Ok);
        drop(roster);
        found.map_err(|error| warn_once(format!("{error}; going on with fewer threads"))).ok()
    }

    fn start_worker(&self, roster: &mut Roster) -> Result<Arc<Worker>> {
        let worker = Worker::start(roster.started, self.pinning.clone(), self.hook.clone())?;
        roster.started += 1;
        self.has_worker.store(true, SeqCst);
        Ok(worker)
    }

    /// Takes back a worker and its seat. If work is waiting, this calls the same worker again.
    pub fn dismiss(self: &Arc<Self>, worker: Arc<Worker>) {
        self.roster.lock().idle.push(worker);
        self.free_seat();
    }

    fn free_seat(self: &Arc<Self>) {
        self.budget.free_seat();
        if self.open.0.load(SeqCst) > 0 {
            let short = self.loops.lock().iter().find(|open| open.wants_recruits()).cloned();
            if let Some(short) = short {
                self.recruit(&short);
            }
        }
    }

    /// Runs a loop with whatever help there is. A caller that finds no seat runs it all the same:
    /// the seats may belong to threads that wait for this one.
    pub fn share(self: &Arc<Self>, split: Split, body: &Body<'_>) {
        let _counted = Owner::of_this_thread().is_none().then(|| self.budget.begin_users_loop());
        let _seat = self.seat(true);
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
            if !shared.wants_recruits() || !self.budget.take_seat() {
                return;
            }
            shared.count_recruit();
            match self.idle_worker() {
                Some(worker) => worker.call(self, Task::Assist(shared.clone())),
                None => return self.budget.free_seat(),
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
    pub fn workers_started(&self) -> usize {
        self.roster.lock().started
    }
}
