//! The threads' side of readiness: who takes which task, who is woken, and who waits.
//!
//! No thread is a scheduler. Whoever finishes a task issues the device work that this made ready,
//! recruits workers for the host work, and takes the most urgent of it.
//!
//! `readiness` says which tasks may start, `ring` is the caller's side, `polling` answers a caller
//! who must not block, and `watch` has the threads that wait for the device.

mod identity;
mod polling;
mod readiness;
mod ring;
mod wakeup;
mod watch;

use std::sync::{Arc, atomic::Ordering::Relaxed, mpsc::Sender};

pub(crate) use self::ring::{FULL, Ring};
use self::{
    identity::Identity,
    readiness::{Readiness, TaskInstance},
    wakeup::Wakeup,
};
use crate::{
    Error, ErrorKind, Result,
    pool::{Help, Owner},
    runtime::{
        executor::Executor,
        lasting::{StateUser, StreamAction},
        lower::{SlotId, TaskKind},
    },
    sync::{self, AtomicU64, Mutex, MutexGuard},
    user_code,
};

/// An idle thread spins for about 100 us at a time, since steps of microseconds come too fast to
/// sleep between. It does so this often while another step runs, and once between iterations.
const MOST_SPINS: u32 = 20;

struct Engine {
    executor: Executor,
    identity: Identity,
    state: CachePadded<Mutex<State>>,
    /// Wakes the caller.
    changed: Wakeup,
    /// Changes when spinning threads should look again.
    generation: CachePadded<AtomicU64>,
}

/// Keeps what one thread polls off the cache lines that another writes.
#[repr(align(128))]
struct CachePadded<T>(T);

impl<T> std::ops::Deref for CachePadded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// What changes with every task comes first, so that it shares the lock's cache line.
#[repr(C)]
struct State {
    /// Host and device tasks under way.
    running: u32,
    /// Threads in `work`, those of them that spin, and jobs that have yet to start.
    working: u32,
    spinning: u32,
    recruited: u32,
    caller_works: bool,
    issuing: bool,
    readiness: Readiness,
    /// Counts the outputs and iterations that have finished.
    news: u64,
    watchers: Vec<Sender<TaskInstance>>,
}

type Guard<'a> = MutexGuard<'a, State>;

/// An iteration that has been started.
#[derive(Clone, Copy)]
struct Started {
    slot: SlotId,
    sequence: u64,
}

impl Engine {
    fn new(executor: Executor, watchers: Vec<Sender<TaskInstance>>) -> Arc<Self> {
        let (slots, threads) = (executor.slots.len(), executor.pool.step_threads());
        let readiness = Readiness::new(&executor.lowered.tasks, slots, threads);
        let state = State {
            readiness,
            working: 0,
            caller_works: false,
            spinning: 0,
            recruited: 0,
            running: 0,
            issuing: false,
            news: 0,
            watchers,
        };
        Arc::new(Self {
            executor,
            identity: Identity::new(),
            state: CachePadded(Mutex::new(state)),
            changed: Wakeup::default(),
            generation: CachePadded(AtomicU64::new(0)),
        })
    }

    /// Starts an iteration and issues what is ready. If the caller is about to `wait`, the first
    /// host task is left for it.
    fn start(self: &Arc<Self>, slot: SlotId, will_wait: bool) -> Started {
        self.identity.note_caller();
        let mut state = self.state.lock();
        let sequence = state.readiness.start(&self.executor.lowered.tasks, slot);
        self.issue_ready(&mut state);
        if !will_wait {
            self.recruit(&mut state);
        }
        Started { slot, sequence }
    }

    /// Returns when the iteration's tasks have finished, working on them where the pool allows.
    /// After an error no task is under way, but device work may be.
    fn wait(self: &Arc<Self>, iteration: Started) -> Result<()> {
        self.identity.note_caller();
        let (pool, mut state) = (&self.executor.pool, self.state.lock());
        loop {
            if (state.readiness.count(TaskKind::Host) > 0 || state.running > 0)
                && self.has_room(&state)
                && !state.readiness.is_finished(iteration.slot)
            {
                let permit = pool.try_permit();
                if permit.is_some() || pool.lets_callers_work_without_permit() {
                    self.work(&mut state, Some(iteration));
                }
            }
            self.recruit(&mut state);
            match self.executor.poison.get() {
                Some(poison) if state.running == 0 => return Err(poison.clone()),
                None if state.readiness.is_finished(iteration.slot) => return Ok(()),
                _ => self.changed.wait(&mut state),
            }
        }
    }

    /// Called by a watcher when the device has finished what `instance` watches.
    fn watched(self: &Arc<Self>, instance: TaskInstance, outcome: Result<()>) {
        if let Err(fault) = outcome {
            self.executor.poison(fault);
        }
        let mut state = self.state.lock();
        self.finish(&mut state, instance);
        self.issue_ready(&mut state);
        self.recruit(&mut state);
        // A caller inside another runtime's operator may hold the only permit.
        self.changed.notify_all();
    }

    /// Once the executor is poisoned, waits for the steps under way and dismisses the watchers.
    fn stop(&self) {
        self.identity.note_caller();
        let mut state = self.state.lock();
        state.watchers.clear();
        self.generation.fetch_add(1, Relaxed);
        while state.running > 0 {
            self.changed.wait(&mut state);
        }
    }

    fn most_threads(&self) -> u32 {
        self.executor.pool.step_threads() as u32
    }

    fn has_room(&self, state: &State) -> bool {
        state.working < self.most_threads()
    }

    fn take(&self, state: &mut State, kind: TaskKind, last_sequence: u64) -> Option<TaskInstance> {
        if self.executor.is_poisoned() { None } else { state.readiness.take(kind, last_sequence) }
    }

    fn finish(&self, state: &mut State, instance: TaskInstance) {
        let tasks = &self.executor.lowered.tasks;
        let has_ended = state.readiness.finish(tasks, instance) || self.executor.is_poisoned();
        if has_ended {
            self.generation.fetch_add(1, Relaxed);
        }
        if has_ended || tasks[instance.task.index()].writes_output {
            state.news += 1;
            self.changed.notify_all();
        }
    }

    /// Steps of equal length end together. The lock is held for nanoseconds, so it is cheaper to
    /// spin until it is free than to meet the mutex's own back-off, which yields the core.
    fn unlocked<T>(&self, state: &mut Guard, work: impl FnOnce() -> T) -> T {
        MutexGuard::unlocked(state, || {
            let result = work();
            for _ in 0..200 {
                if !self.state.is_locked() {
                    break;
                }
                std::hint::spin_loop();
            }
            result
        })
    }

    fn run(&self, state: &mut Guard, instance: TaskInstance, task: impl FnOnce()) {
        state.running += 1;
        self.unlocked(state, || {
            let is_deferred = self.executor.lowered.tasks[instance.task.index()].deferral > 0;
            let owner = Owner { is_deferred, ..self.identity.owner(instance.sequence) };
            // Operators are guarded one by one. Whatever else panics, the task must still finish.
            if let Err(message) = Owner::during(Some(owner), || user_code::catch(task)) {
                self.poison_by_panic(message);
            }
            self.executor.after_task(instance.slot);
        });
        state.running -= 1;
        self.finish(state, instance);
    }

    #[cold]
    fn poison_by_panic(&self, message: String) {
        self.executor
            .poison(Error::new(ErrorKind::Poisoned, format!("a task panicked: {message}")));
    }

    /// Issues device tasks until none is ready, unless another thread is doing so.
    fn issue_ready(self: &Arc<Self>, state: &mut Guard) {
        let Some(gpu) = &self.executor.allocator.gpu else { return };
        if state.issuing || state.readiness.count(TaskKind::Device) == 0 {
            return;
        }
        state.issuing = true;
        // The context is bound once, by the first task, so that it is not done under the lock.
        let mut bound = None;
        while let Some(instance) = self.take(state, TaskKind::Device, u64::MAX) {
            self.recruit(state);
            self.run(state, instance, || {
                let Some(spare) = &*self.executor.issuing.lock() else { return };
                let issued = match bound.get_or_insert_with(|| gpu.context.bind()) {
                    Ok(_) => self.executor.issue(&gpu.context, spare, instance.slot, instance.task),
                    Err(fault) => Err(fault.clone()),
                };
                if let Err(fault) = issued {
                    self.executor.poison(fault);
                }
            });
            while let Some(watch) = self.take(state, TaskKind::Watch, u64::MAX) {
                let stream = self.executor.lowered.scripts[watch.task.index()].lead;
                // Watchers outlive the senders.
                let _ = state.watchers[stream.index() % state.watchers.len()].send(watch);
            }
        }
        state.issuing = false;
    }

    /// Finds a thread for each ready host task, as far as the limit allows.
    fn recruit(self: &Arc<Self>, state: &mut Guard) {
        let ready = state.readiness.count(TaskKind::Host) as u32;
        if ready == 0 || self.executor.is_poisoned() {
            return;
        }
        if state.spinning > 0 {
            self.generation.fetch_add(1, Relaxed);
        }
        let room = self.most_threads().saturating_sub(state.working + state.recruited);
        let without_thread = ready.saturating_sub(state.spinning + state.recruited);
        for _ in 0..room.min(without_thread) {
            // A job may sit in a shared pool's queue long after its runtime has gone.
            let engine = Arc::downgrade(self);
            let job = move || {
                let Some(engine) = engine.upgrade() else { return };
                let mut state = engine.state.lock();
                state.recruited -= 1;
                if engine.has_room(&state) {
                    engine.work(&mut state, None);
                    engine.recruit(&mut state);
                }
            };
            match self.executor.pool.spawn(job) {
                Ok(()) => state.recruited += 1,
                Err(cause) => {
                    self.executor.poison(cause);
                    state.news += 1;
                    self.changed.notify_all();
                }
            }
        }
    }

    /// Runs host tasks on this thread. A caller keeps to the iteration that it awaits and earlier
    /// ones, so that a later one cannot hold up its result.
    fn work(self: &Arc<Self>, state: &mut Guard, awaited: Option<Started>) {
        let mut last_sequence = awaited.map_or(u64::MAX, |awaited| awaited.sequence);
        let mut idle_spins = 0;
        debug_assert!(self.has_room(state));
        state.working += 1;
        state.caller_works |= awaited.is_some();
        while awaited.is_none_or(|awaited| !state.readiness.is_finished(awaited.slot)) {
            let Some(instance) = self.take(state, TaskKind::Host, last_sequence) else {
                let most_spins = self.spins_allowed(state, awaited.is_some());
                if idle_spins >= most_spins || state.readiness.count(TaskKind::Host) > 0 {
                    break;
                }
                match self.spin(state, last_sequence) {
                    SpinOutcome::Changed => idle_spins = 0,
                    SpinOutcome::TimedOut => idle_spins += 1,
                    SpinOutcome::Leave => break,
                }
                continue;
            };
            idle_spins = 0;
            self.recruit(state);
            self.run(state, instance, || self.executor.run_on_host(instance.slot, instance.task));
            self.issue_ready(state);
            // A runtime that always has work must not starve the others in its pool.
            if awaited.is_none() && self.executor.pool.has_queued_jobs() {
                last_sequence = last_sequence.min(instance.sequence);
            }
        }
        state.working -= 1;
        state.caller_works &= awaited.is_none();
    }

    /// How often a thread that has found no task may spin before it leaves.
    fn spins_allowed(&self, state: &State, is_caller: bool) -> u32 {
        if state.running > 0 {
            return sync::spin_rounds(MOST_SPINS);
        }
        // A permit stays free for the caller, who would otherwise have to be woken.
        let workers = state.working - u32::from(state.caller_works);
        if !is_caller && workers < self.most_threads() { 1 } else { 0 }
    }

    /// Waits awake for about 100 us, helping with this runtime's loops up to `last_sequence`. For
    /// any other loop it leaves, so that its permit goes to a worker. A caller could meet a lock
    /// there that it holds itself, and a worker could hold up the runtime's drop.
    ///
    /// Linux often wakes a thread on its waker's core, above all in a virtual machine. Yielding
    /// keeps it from stealing that core, and counting rounds, not time, keeps it runnable until
    /// the kernel moves it.
    fn spin(&self, state: &mut Guard, last_sequence: u64) -> SpinOutcome {
        let (pool, seen) = (&self.executor.pool, self.generation.load(Relaxed));
        let latest = self.identity.owner(last_sequence);
        state.spinning += 1;
        let outcome = self.unlocked(state, || {
            for _ in 0..sync::spin_rounds(32) {
                for _ in 0..sync::spin_rounds(128) {
                    if self.generation.load(Relaxed) != seen {
                        return SpinOutcome::Changed;
                    }
                    match pool.assist(latest) {
                        Help::Given => return SpinOutcome::Changed,
                        Help::NeededElsewhere => return SpinOutcome::Leave,
                        Help::NotNeeded => std::hint::spin_loop(),
                    }
                }
                if pool.has_queued_jobs() {
                    return SpinOutcome::Leave;
                }
                sync::yield_now();
            }
            SpinOutcome::TimedOut
        });
        state.spinning -= 1;
        if self.executor.is_poisoned() { SpinOutcome::Leave } else { outcome }
    }
}

impl StateUser for Engine {
    fn hand_over(self: Arc<Self>, follow: StreamAction) -> Result<()> {
        for slot in (0..self.executor.slots.len()).map(SlotId) {
            // A poisoned runtime has no task under way either, and loses the state.
            let _ = self.wait(Started { slot, sequence: u64::MAX });
        }
        self.executor.hand_over(follow)
    }

    fn waits_for_this_thread(&self) -> bool {
        self.identity.waits_for_this_thread()
    }
}

/// How a spin ended.
enum SpinOutcome {
    /// Something has changed, or it helped with a loop.
    Changed,
    TimedOut,
    /// Its permit is needed elsewhere.
    Leave,
}
