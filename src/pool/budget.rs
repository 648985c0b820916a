//! Seats, and the jobs that wait for one.

use std::{
    cell::RefCell,
    collections::VecDeque,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
};

use super::{
    crew::Crew,
    worker::{Job, Task},
};
use crate::sync::{self, AtomicUsize, Mutex};

/// A count that idle threads poll, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Signal(pub AtomicUsize);

/// A number of seats, which several pools may share.
///
/// No job is stranded: one side queues and then looks for a seat, the other frees a seat and then
/// looks at the queue, and both use `SeqCst`.
pub(super) struct Budget {
    seats: usize,
    free: AtomicUsize,
    /// The length of `queue`.
    queued: Signal,
    queue: Mutex<VecDeque<(Arc<Crew>, Job)>>,
    /// Loops under way that no runtime's step has opened.
    users_loops: AtomicUsize,
}

/// Counts a loop among [`Budget::users_loops`] until it is dropped.
pub(super) struct UsersLoop<'a>(&'a Budget);

impl Drop for UsersLoop<'_> {
    fn drop(&mut self) {
        self.0.users_loops.fetch_sub(1, SeqCst);
    }
}

sync::per_thread! {
    /// One entry for each claim that this thread has on a seat. Claims on a budget share a seat.
    static CLAIMS: RefCell<Vec<*const Budget>> = const { RefCell::new(Vec::new()) };
}

impl Budget {
    pub fn new(seats: usize) -> Arc<Self> {
        let (queued, queue, users_loops) = Default::default();
        Arc::new(Self { seats, free: AtomicUsize::new(seats), queued, queue, users_loops })
    }

    /// The budget of all pools that were given none, so that together they keep within a quota.
    pub fn of_process(seats: usize) -> Arc<Self> {
        static PROCESS: parking_lot::Mutex<Option<Arc<Budget>>> = parking_lot::Mutex::new(None);
        let mut budget = PROCESS.lock();
        budget.take_if(|budget| budget.seats != seats);
        budget.get_or_insert_with(|| Self::new(seats)).clone()
    }

    /// Call it before the loop takes any seat.
    pub fn begin_users_loop(&self) -> UsersLoop<'_> {
        self.users_loops.fetch_add(1, SeqCst);
        UsersLoop(self)
    }

    pub fn has_users_loop(&self) -> bool {
        self.users_loops.load(SeqCst) > 0
    }

    pub fn take_seat(&self) -> bool {
        self.free.fetch_update(SeqCst, SeqCst, |free| free.checked_sub(1)).is_ok()
    }

    pub fn free_seat(&self) {
        self.free.fetch_add(1, SeqCst);
        if self.queued.0.load(SeqCst) > 0 {
            self.start_queued(&mut self.queue.lock());
        }
    }

    #[inline]
    pub fn has_queued_jobs(&self) -> bool {
        self.queued.0.load(Relaxed) > 0
    }

    /// `crew` has a worker, which frees a seat sooner or later if it is not idle now.
    pub fn submit(&self, crew: &Arc<Crew>, job: Job) {
        let mut queue = self.queue.lock();
        queue.push_back((crew.clone(), job));
        // Announcing a job that can start at once would send idle runners away for nothing.
        if queue.len() == 1 {
            self.start_queued(&mut queue);
        }
        if !queue.is_empty() {
            self.queued.0.store(queue.len(), SeqCst);
            self.start_queued(&mut queue);
        }
    }

    fn start_queued(&self, queue: &mut VecDeque<(Arc<Crew>, Job)>) {
        while let Some((crew, _)) = queue.front()
            && self.take_seat()
        {
            let Some(worker) = crew.idle_worker() else {
                self.free.fetch_add(1, SeqCst);
                return;
            };
            let (crew, job) = queue.pop_front().expect("the queue has a front");
            if self.has_queued_jobs() {
                self.queued.0.store(queue.len(), SeqCst);
            }
            worker.call(&crew, Task::Run(job));
        }
    }

    /// Records a claim by this thread if it has a seat already, or if `find_seat` gets it one.
    pub fn claim(&self, find_seat: impl FnOnce() -> bool) -> bool {
        let claim = |claims: &RefCell<Vec<*const Self>>| {
            let mut claims = claims.borrow_mut();
            let seated = claims.contains(&std::ptr::from_ref(self)) || find_seat();
            if seated {
                claims.push(self);
            }
            seated
        };
        CLAIMS.try_with(claim).unwrap_or(false)
    }

    /// Ends one of this thread's claims, and says whether it was the last.
    pub fn unclaim(&self) -> bool {
        let unclaim = |claims: &RefCell<Vec<*const Self>>| {
            let mut claims = claims.borrow_mut();
            if let Some(place) = claims.iter().rposition(|&budget| std::ptr::eq(budget, self)) {
                claims.swap_remove(place);
            }
            !claims.contains(&std::ptr::from_ref(self))
        };
        CLAIMS.try_with(unclaim).unwrap_or(true)
    }
}
