//! The caller's side of the slots: starting iterations, retiring them, and shutting down.

use std::{
    collections::VecDeque,
    mem::{self, ManuallyDrop},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::JoinHandle,
};

use super::{
    engine::{Engine, Started},
    inputs::Inputs,
    lower::SlotId,
    machine::Machine,
    memory::User,
    outputs::Outputs,
    ports::Binding,
    watch,
};
use crate::{
    Error, ErrorKind, Result, sync,
    user_code::{self, guarded_log},
};

pub(super) const FULL: &str = "every slot has an iteration in flight: receive one first";

struct Free {
    slot: SlotId,
    /// Its last iteration was handed to a stream, and may still be running.
    busy: bool,
}

struct Pending {
    started: Started,
    iteration: u64,
    binding: Binding,
}

pub(super) struct Ring {
    engine: ManuallyDrop<Arc<Engine>>,
    watchers: Vec<JoinHandle<()>>,
    /// Idle slots first, the last used at the front, since its memory is in cache.
    free: VecDeque<Free>,
    pending: VecDeque<Pending>,
    next_iteration: u64,
    /// Whether an iteration's host work is worth waking a worker for.
    hand_over: bool,
}

impl Ring {
    pub fn new(machine: Machine, hand_over: bool) -> Result<Self> {
        let free =
            (0..machine.slots.len()).map(|slot| Free { slot: SlotId(slot), busy: false }).collect();
        let next_iteration = machine.source.as_ref().map_or(0, |source| source.first_iteration());
        let (engine, watchers) = watch::start(machine)?;
        Ok(Self {
            engine: ManuallyDrop::new(engine),
            watchers,
            free,
            pending: VecDeque::new(),
            next_iteration,
            hand_over,
        })
    }

    pub fn machine(&self) -> &Machine {
        &self.engine.machine
    }

    pub fn is_full(&self) -> bool {
        self.free.is_empty()
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn next_to_receive(&self) -> u64 {
        self.pending.front().map_or(self.next_iteration, |pending| pending.iteration)
    }

    pub fn run(&mut self, inputs: &Inputs, caller: Option<&User>) -> Result<Outputs> {
        let pending = self.start(inputs, caller, true)?;
        self.retire(pending, caller)
    }

    pub fn submit(&mut self, inputs: &Inputs) -> Result<u64> {
        // Trifling work on the CPU is done sooner than a worker wakes.
        let inline = !self.hand_over && self.machine().allocator.gpu.is_none();
        let pending = self.start(inputs, None, inline)?;
        if inline {
            // A poisoned runtime says so again on receipt.
            let _ = self.engine.wait(pending.started);
        }
        let iteration = pending.iteration;
        self.pending.push_back(pending);
        Ok(iteration)
    }

    pub fn receive(&mut self) -> Option<Result<Outputs>> {
        let pending = self.pending.pop_front()?;
        Some(self.retire(pending, None))
    }

    fn start(
        &mut self,
        inputs: &Inputs,
        caller: Option<&User>,
        will_wait: bool,
    ) -> Result<Pending> {
        let machine = &self.engine.machine;
        if let Some(poison) = machine.poison.get() {
            return Err(poison.clone());
        }
        let &Free { slot, busy } =
            self.free.front().ok_or_else(|| Error::new(ErrorKind::Limit, FULL))?;
        let bind = || machine.ports.bind(inputs, &machine.allocator);
        let binding = bind().or_else(|error| match error.kind() {
            ErrorKind::OutOfMemory => {
                machine.ports.shelves().for_each(|shelf| shelf.clear());
                bind()
            }
            _ => Err(error),
        })?;
        machine.fork(slot, busy, &binding, caller).map_err(|fault| self.abandon(fault))?;
        self.free.pop_front();
        let iteration = self.next_iteration;
        self.next_iteration += 1;
        machine.slots[slot.0].begin(iteration, &binding);
        Ok(Pending { started: self.engine.start(slot, will_wait), iteration, binding })
    }

    fn retire(&mut self, pending: Pending, caller: Option<&User>) -> Result<Outputs> {
        let Pending { started, iteration, mut binding } = pending;
        let (machine, id) = (&self.engine.machine, started.slot);
        let issued = self.engine.wait(started);
        let failure = machine.slots[id.0].take_failure();
        let caller = caller.filter(|_| failure.is_none() && machine.recorder.is_none());
        let finished = issued.and_then(|()| machine.join(id, caller)).and_then(|()| {
            let timed = machine
                .recorder
                .as_ref()
                .zip(machine.allocator.gpu.as_ref())
                .filter(|_| failure.is_none());
            timed.map_or(Ok(()), |(recorder, gpu)| {
                recorder.collect(machine.program(), gpu, id, iteration)
            })
        });
        let free = Free { slot: id, busy: caller.is_some() };
        // Graphs on one stream run one after another, so the next may as well have this slot.
        match free.busy && machine.carrier(caller).is_none() {
            true => self.free.push_back(free),
            false => self.free.push_front(free),
        }
        finished.map_err(|fault| self.abandon(fault))?;
        failure.map_or(Ok(()), Err)?;
        if let Some(stand_ins) = &machine.stand_ins {
            stand_ins.device_verdict(machine, id)?;
        }
        if let Some(caller) = caller {
            machine.ports.varying_blocks(&binding).for_each(|block| block.add_user(caller));
        }
        for (dim, value) in binding.dims.iter_mut().zip(&machine.slots[id.0].dims) {
            *dim = value.load(Relaxed);
        }
        let (ports, results) = (machine.ports.clone(), machine.ports.results(&binding));
        Ok(Outputs { ports, results, dims: binding.dims, iteration, store: Default::default() })
    }

    fn abandon(&self, cause: Error) -> Error {
        halt(&self.engine, cause)
    }
}

/// Poisons the runtime, and returns only when nothing uses any iteration's memory.
fn halt(engine: &Engine, cause: Error) -> Error {
    let poison = engine.machine.poison(cause);
    engine.stop();
    engine.machine.drain();
    poison
}

impl Drop for Ring {
    fn drop(&mut self) {
        let cause =
            self.machine().poison(Error::new(ErrorKind::Poisoned, "the runtime was dropped"));
        let remains = Remains {
            // SAFETY: never used again.
            engine: unsafe { ManuallyDrop::take(&mut self.engine) },
            watchers: mem::take(&mut self.watchers),
            pending: mem::take(&mut self.pending),
        };
        if !remains.engine.identity.waits_for_this_thread() {
            return remains.free(cause);
        }
        // A step cannot wait for its own end. If no other thread can be had, its memory must leak.
        let remains = ManuallyDrop::new(remains);
        let free = move || ManuallyDrop::into_inner(remains).free(cause);
        if let Err(why) = sync::spawn_detached("sp-drop", free) {
            guarded_log!(Warn, "a runtime that was dropped in its own step is never freed: {why}");
        }
    }
}

/// What the steps of a dropped runtime may still be using.
struct Remains {
    engine: Arc<Engine>,
    watchers: Vec<JoinHandle<()>>,
    pending: VecDeque<Pending>,
}

impl Remains {
    fn free(self, cause: Error) {
        let Self { engine: mut shared, watchers, pending } = self;
        halt(&shared, cause);
        for watcher in watchers {
            let _ = watcher.join();
        }
        // Workers are on their way out. Waiting means that operators and memory go here and now.
        let mut engine = loop {
            match Arc::try_unwrap(shared) {
                Ok(engine) => break engine,
                Err(still_shared) => shared = still_shared,
            }
            sync::yield_now();
        };
        // In the order of the machine's fields, but each operator by itself: if they were dropped
        // together, a second panic would abort the process.
        engine.machine.slots.clear();
        for routine in engine.machine.routines.drain(..) {
            user_code::discard(routine);
        }
        drop(engine);
        drop(pending);
    }
}
