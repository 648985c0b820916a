//! Permits, and the jobs that wait for one.

use std::{
    cell::RefCell,
    collections::VecDeque,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
};

use super::worker::{Assignment, Job, Worker};
use crate::sync::{self, AtomicUsize, Mutex};

/// A count that idle threads poll, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct PolledCount(pub AtomicUsize);

/// The workers of one of the pools that share a budget.
pub(super) trait WorkerSource: Send + Sync {
    /// Takes a worker off the idle list, or starts one. `None` if the system refuses a thread.
    fn idle_worker(&self) -> Option<Arc<Worker>>;

    /// Gives that worker an assignment, and the permit that was taken for it.
    fn call(self: Arc<Self>, worker: Arc<Worker>, assignment: Assignment);
}

/// A counting semaphore with a queue: a number of permits, which several pools may share.
///
/// No job is stranded: one side queues and then looks for a permit, the other frees a permit and
/// then looks at the queue, and both use `SeqCst`.
pub(super) struct Budget {
    permits: usize,
    free: AtomicUsize,
    /// The length of `queue`.
    queued: PolledCount,
    queue: Mutex<VecDeque<(Arc<dyn WorkerSource>, Job)>>,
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
    /// One entry for each claim that this thread has on a permit. Claims on a budget share a
    /// permit.
    static CLAIMS: RefCell<Vec<*const Budget>> = const { RefCell::new(Vec::new()) };
}

impl Budget {
    pub fn new(permits: usize) -> Arc<Self> {
        let (queued, queue, users_loops) = Default::default();
        Arc::new(Self { permits, free: AtomicUsize::new(permits), queued, queue, users_loops })
    }

    /// The budget of all pools that were given none, so that together they keep within a quota.
    pub fn of_process(permits: usize) -> Arc<Self> {
        static PROCESS: parking_lot::Mutex<Option<Arc<Budget>>> = parking_lot::Mutex::new(None);
        let mut budget = PROCESS.lock();
        budget.take_if(|budget| budget.permits != permits);
        budget.get_or_insert_with(|| Self::new(permits)).clone()
    }

    /// Call it before the loop takes any permit.
    pub fn begin_users_loop(&self) -> UsersLoop<'_> {
        self.users_loops.fetch_add(1, SeqCst);
        UsersLoop(self)
    }

    pub fn has_users_loop(&self) -> bool {
        self.users_loops.load(SeqCst) > 0
    }

    pub fn take_permit(&self) -> bool {
        self.free.fetch_update(SeqCst, SeqCst, |free| free.checked_sub(1)).is_ok()
    }

    pub fn free_permit(&self) {
        let were_free = self.free.fetch_add(1, SeqCst);
        debug_assert!(were_free < self.permits, "a permit was freed twice");
        if self.queued.0.load(SeqCst) > 0 {
            self.start_queued(&mut self.queue.lock());
        }
    }

    #[inline]
    pub fn has_queued_jobs(&self) -> bool {
        self.queued.0.load(Relaxed) > 0
    }

    /// `source` has a worker, which frees a permit sooner or later if it is not idle now.
    pub fn submit(&self, source: Arc<dyn WorkerSource>, job: Job) {
        let mut queue = self.queue.lock();
        queue.push_back((source, job));
        // Announcing a job that can start at once would send idle runners away for nothing.
        if queue.len() == 1 {
            self.start_queued(&mut queue);
        }
        if !queue.is_empty() {
            self.queued.0.store(queue.len(), SeqCst);
            self.start_queued(&mut queue);
        }
    }

    fn start_queued(&self, queue: &mut VecDeque<(Arc<dyn WorkerSource>, Job)>) {
        while let Some((source, _)) = queue.front()
            && self.take_permit()
        {
            let Some(worker) = source.idle_worker() else {
                self.free.fetch_add(1, SeqCst);
                return;
            };
            let (source, job) = queue.pop_front().expect("the queue has a front");
            if self.has_queued_jobs() {
                self.queued.0.store(queue.len(), SeqCst);
            }
            source.call(worker, Assignment::Run(job));
        }
    }

    /// Records a claim by this thread if it has a permit already, or if `find_permit` gets it one.
    pub fn claim(&self, find_permit: impl FnOnce() -> bool) -> bool {
        let claim = |claims: &RefCell<Vec<*const Self>>| {
            let mut claims = claims.borrow_mut();
            let has_permit = claims.contains(&std::ptr::from_ref(self)) || find_permit();
            if has_permit {
                claims.push(self);
            }
            has_permit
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
