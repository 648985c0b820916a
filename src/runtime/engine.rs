//! The threads' side of readiness: who takes which task, who is woken, and who waits.
//!
//! No thread is a scheduler. Whoever finishes a task issues the device work that this made ready,
//! recruits workers for the host work, and takes the most urgent of it.

use std::sync::{Arc, atomic::Ordering::Relaxed, mpsc::Sender};

use super::{
    identity::Identity,
    lower::SlotId,
    lower::TaskKind,
    machine::Machine,
    readiness::{Readiness, Ticket},
};
use crate::{
    Error, ErrorKind, Result,
    pool::{Help, Owner},
    sync::{self, AtomicU64, Condvar, Mutex, MutexGuard},
    user_code,
};

/// An idle thread spins in spells of about 100 us, since steps of microseconds come too fast to
/// sleep between. It allows this many while another step runs, and one between iterations.
const SPELLS: u32 = 20;

pub(super) struct Engine {
    pub machine: Machine,
    pub identity: Identity,
    state: OwnLine<Mutex<State>>,
    /// Wakes the caller.
    changed: Condvar,
    /// Changes when spinning threads should look again.
    pulse: OwnLine<AtomicU64>,
}

/// Keeps what one thread polls off the cache lines that another writes.
#[repr(align(128))]
struct OwnLine<T>(T);

impl<T> std::ops::Deref for OwnLine<T> {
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
    watchers: Vec<Sender<Ticket>>,
}

type Guard<'a> = MutexGuard<'a, State>;

/// An iteration that has been started.
#[derive(Clone, Copy)]
pub(super) struct Started {
    pub slot: SlotId,
    turn: u64,
}

impl Engine {
    pub fn new(machine: Machine, watchers: Vec<Sender<Ticket>>) -> Arc<Self> {
        let readiness = Readiness::new(&machine.lowered.tasks, machine.slots.len());
        let state = State {
            readiness,
            working: 0,
            caller_works: false,
            spinning: 0,
            recruited: 0,
            running: 0,
            issuing: false,
            watchers,
        };
        Arc::new(Self {
            machine,
            identity: Identity::new(),
            state: OwnLine(Mutex::new(state)),
            changed: Condvar::default(),
            pulse: OwnLine(AtomicU64::new(0)),
        })
    }

    /// Starts an iteration and issues what is ready. If the caller is about to `wait`, the first
    /// host task is left for it.
    pub fn start(self: &Arc<Self>, slot: SlotId, will_wait: bool) -> Started {
        self.identity.note_caller();
        let mut state = self.state.lock();
        let turn = state.readiness.start(&self.machine.lowered.tasks, slot);
        self.issue_ready(&mut state);
        if !will_wait {
            self.recruit(&mut state);
        }
        Started { slot, turn }
    }

    /// Returns when the iteration's tasks have finished, working on them where the pool allows.
    /// After an error no task is under way, but device work may be.
    pub fn wait(self: &Arc<Self>, iteration: Started) -> Result<()> {
        self.identity.note_caller();
        let (pool, mut state) = (&self.machine.pool, self.state.lock());
        loop {
            if (state.readiness.count(TaskKind::Host) > 0 || state.running > 0)
                && self.has_room(&state)
                && !state.readiness.is_finished(iteration.slot)
            {
                let seat = pool.try_seat();
                if seat.is_some() || pool.lets_callers_work_unseated() {
                    self.work(&mut state, Some(iteration));
                }
            }
            self.recruit(&mut state);
            match self.machine.poison.get() {
                Some(poison) if state.running == 0 => return Err(poison.clone()),
                None if state.readiness.is_finished(iteration.slot) => return Ok(()),
                _ => self.changed.wait(&mut state),
            }
        }
    }

    /// Called by a watcher when the device has finished what `ticket` watches.
    pub fn watched(self: &Arc<Self>, ticket: Ticket, outcome: Result<()>) {
        if let Err(fault) = outcome {
            self.machine.poison(fault);
        }
        let mut state = self.state.lock();
        self.finish(&mut state, ticket);
        self.issue_ready(&mut state);
        self.recruit(&mut state);
        // A caller inside another runtime's operator may hold the only seat.
        self.changed.notify_all();
    }

    /// Once the machine is poisoned, waits for the steps under way and dismisses the watchers.
    pub fn stop(&self) {
        self.identity.note_caller();
        let mut state = self.state.lock();
        state.watchers.clear();
        self.pulse.fetch_add(1, Relaxed);
        while state.running > 0 {
            self.changed.wait(&mut state);
        }
    }

    fn most_threads(&self) -> u32 {
        self.machine.pool.step_threads() as u32
    }

    fn has_room(&self, state: &State) -> bool {
        state.working < self.most_threads()
    }

    fn take(&self, state: &mut State, kind: TaskKind, last_turn: u64) -> Option<Ticket> {
        if self.machine.is_poisoned() { None } else { state.readiness.take(kind, last_turn) }
    }

    fn finish(&self, state: &mut State, ticket: Ticket) {
        if state.readiness.finish(&self.machine.lowered.tasks, ticket) || self.machine.is_poisoned()
        {
            self.pulse.fetch_add(1, Relaxed);
            self.changed.notify_all();
        }
    }

    /// Steps of equal length end together. The lock is held for nanoseconds, so it is cheaper to
    /// spin until it is free than to meet the mutex's own back-off, which yields the core.
    fn unlocked<T>(&self, state: &mut Guard, work: impl FnOnce() -> T) -> T {
        MutexGuard::unlocked(state, || {
            let result = work();
            (0..200).take_while(|_| self.state.is_locked()).for_each(|_| std::hint::spin_loop());
            result
        })
    }

    fn run(&self, state: &mut Guard, ticket: Ticket, task: impl FnOnce()) {
        state.running += 1;
        self.unlocked(state, || {
            let owner = self.identity.owner(ticket.turn);
            // Operators are guarded one by one. Whatever else panics, the task must still finish.
            if let Err(message) = Owner::during(Some(owner), || user_code::catch(task)) {
                self.poison_by_panic(message);
            }
        });
        state.running -= 1;
        self.finish(state, ticket);
    }

    #[cold]
    fn poison_by_panic(&self, message: String) {
        self.machine.poison(Error::new(ErrorKind::Poisoned, format!("a task panicked: {message}")));
    }

    /// Issues device tasks until none is ready, unless another thread is doing so.
    fn issue_ready(self: &Arc<Self>, state: &mut Guard) {
        let Some(gpu) = &self.machine.allocator.gpu else { return };
        if state.issuing || state.readiness.count(TaskKind::Device) == 0 {
            return;
        }
        state.issuing = true;
        let mut bound = None;
        while let Some(ticket) = self.take(state, TaskKind::Device, u64::MAX) {
            self.recruit(state);
            self.run(state, ticket, || {
                let Some(spare) = &*self.machine.issuing.lock() else { return };
                let bound =
                    bound.get_or_insert_with(|| gpu.context.bind()).as_ref().map_err(Error::clone);
                if let Err(fault) =
                    bound.and_then(|_| self.machine.issue(&gpu.context, spare, ticket))
                {
                    self.machine.poison(fault);
                }
            });
            while let Some(watch) = self.take(state, TaskKind::Watch, u64::MAX) {
                let stream = self.machine.lowered.scripts[watch.task.index()].lead;
                // Watchers outlive the senders.
                let _ = state.watchers[stream.index() % state.watchers.len()].send(watch);
            }
        }
        state.issuing = false;
    }

    /// Finds a thread for each ready host task, as far as the limit allows.
    fn recruit(self: &Arc<Self>, state: &mut Guard) {
        let ready = state.readiness.count(TaskKind::Host) as u32;
        if ready == 0 || self.machine.is_poisoned() {
            return;
        }
        if state.spinning > 0 {
            self.pulse.fetch_add(1, Relaxed);
        }
        let room = self.most_threads().saturating_sub(state.working + state.recruited);
        for _ in 0..room.min(ready.saturating_sub(state.spinning + state.recruited)) {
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
            match self.machine.pool.spawn(job) {
                Ok(()) => state.recruited += 1,
                Err(cause) => {
                    self.machine.poison(cause);
                    self.changed.notify_all();
                }
            }
        }
    }

    /// Runs host tasks on this thread. A caller keeps to the iteration that it awaits and earlier
    /// ones, so that a later one cannot hold up its result.
    fn work(self: &Arc<Self>, state: &mut Guard, awaited: Option<Started>) {
        let mut last_turn = awaited.map_or(u64::MAX, |awaited| awaited.turn);
        let mut idle_spells = 0;
        state.working += 1;
        state.caller_works |= awaited.is_some();
        while awaited.is_none_or(|awaited| !state.readiness.is_finished(awaited.slot)) {
            let Some(ticket) = self.take(state, TaskKind::Host, last_turn) else {
                let workers = state.working - u32::from(state.caller_works);
                let spells = match state.running {
                    // A seat stays free for the caller, who would otherwise have to be woken.
                    0 => u32::from(awaited.is_none() && workers < self.most_threads()),
                    _ => sync::spin_rounds(SPELLS),
                };
                if idle_spells >= spells || state.readiness.count(TaskKind::Host) > 0 {
                    break;
                }
                match self.spin(state, last_turn) {
                    Spell::News => idle_spells = 0,
                    Spell::Quiet => idle_spells += 1,
                    Spell::Leave => break,
                }
                continue;
            };
            idle_spells = 0;
            self.recruit(state);
            self.run(state, ticket, || self.machine.run_on_host(ticket));
            self.issue_ready(state);
            // A runtime that always has work must not starve the others in its pool.
            if awaited.is_none() && self.machine.pool.has_queued_jobs() {
                last_turn = last_turn.min(ticket.turn);
            }
        }
        state.working -= 1;
        state.caller_works &= awaited.is_none();
    }

    /// Waits awake for one spell, helping with this runtime's loops up to `last_turn`. For any other
    /// loop it leaves, so that its seat goes to a worker. A caller could meet a lock there that it
    /// holds itself, and a worker could hold up the runtime's drop.
    ///
    /// Linux often wakes a thread on its waker's core, above all in a virtual machine. Yielding
    /// keeps it from stealing that core, and counting rounds, not time, keeps it runnable until
    /// the kernel moves it.
    fn spin(&self, state: &mut Guard, last_turn: u64) -> Spell {
        let (pool, seen) = (&self.machine.pool, self.pulse.load(Relaxed));
        let latest = self.identity.owner(last_turn);
        state.spinning += 1;
        let spell = self.unlocked(state, || {
            for _ in 0..sync::spin_rounds(32) {
                for _ in 0..sync::spin_rounds(128) {
                    if self.pulse.load(Relaxed) != seen {
                        return Spell::News;
                    }
                    match pool.assist(latest) {
                        Help::Given => return Spell::News,
                        Help::NeededElsewhere => return Spell::Leave,
                        Help::NotNeeded => std::hint::spin_loop(),
                    }
                }
                if pool.has_queued_jobs() {
                    return Spell::Leave;
                }
                sync::yield_now();
            }
            Spell::Quiet
        });
        state.spinning -= 1;
        if self.machine.is_poisoned() { Spell::Leave } else { spell }
    }
}

/// How a spell of spinning ended.
enum Spell {
    News,
    Quiet,
    Leave,
}
