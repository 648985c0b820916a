//! The caller's side of the slots: starting iterations and retiring them.
//!
//! `live` has what never blocks for long, and `teardown` shuts down.

mod live;
mod teardown;

use std::{
    collections::VecDeque,
    mem::ManuallyDrop,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::JoinHandle,
};

use super::{Engine, Started, watch};
use crate::{
    Error, ErrorKind, Result,
    runtime::{
        executor::Executor,
        io::{Binding, Inputs, Outputs},
        lower::SlotId,
        memory::Consumer,
    },
    source::Start,
};

pub(crate) const FULL: &str = "every slot has an iteration in flight: receive one first";

/// A slot whose tasks have all finished.
struct FreeSlot {
    slot: SlotId,
    /// Its last iteration was handed to a stream, and may still be running.
    busy: bool,
}

/// An iteration that has been submitted and not yet received.
struct Pending {
    iteration: u64,
    stage: Stage,
}

enum Stage {
    /// There are such only while no slot is free, and they stand last.
    Waiting(Binding),
    InSlot(InSlot),
    /// It has given up its slot early, for another.
    Retired(Result<Outputs>),
}

struct InSlot {
    started: Started,
    binding: Binding,
    /// Its tasks pass without running a step, and it has no result.
    is_cancelled: bool,
}

pub(crate) struct Ring {
    engine: ManuallyDrop<Arc<Engine>>,
    watchers: Vec<JoinHandle<()>>,
    /// Idle slots first, the last used at the front, since its memory is in cache.
    free: VecDeque<FreeSlot>,
    /// In the order of their numbers.
    pending: VecDeque<Pending>,
    next_iteration: u64,
    /// Whether an iteration's host work is worth waking a worker for.
    hand_over: bool,
}

impl Ring {
    pub fn new(executor: Executor, hand_over: bool) -> Result<Self> {
        let free = (0..executor.slots.len())
            .map(|slot| FreeSlot { slot: SlotId(slot), busy: false })
            .collect();
        let next_iteration = executor.source.as_ref().map_or(0, |source| source.first_iteration());
        let (engine, watchers) = watch::start(executor)?;
        Ok(Self {
            engine: ManuallyDrop::new(engine),
            watchers,
            free,
            pending: VecDeque::new(),
            next_iteration,
            hand_over,
        })
    }

    pub fn executor(&self) -> &Executor {
        &self.engine.executor
    }

    pub fn is_full(&self) -> bool {
        self.free.is_empty()
    }

    /// How many results are yet to be received.
    pub fn pending(&self) -> usize {
        self.pending.iter().filter(|pending| !pending.is_cancelled()).count()
    }

    pub fn next_to_receive(&self) -> u64 {
        self.pending.front().map_or(self.next_iteration, |pending| pending.iteration)
    }

    pub fn run(&mut self, inputs: &Inputs, caller: Option<&Consumer>) -> Result<Outputs> {
        self.await_cancelled_slot();
        self.refuse_if_full()?;
        let iteration = self.next_iteration;
        let in_slot = self.start(iteration, self.bind(inputs)?, caller, true)?;
        self.next_iteration += 1;
        self.retire(iteration, in_slot, caller)
    }

    pub fn submit(&mut self, inputs: &Inputs) -> Result<u64> {
        self.refuse_if_full()?;
        let in_slot = self.start_unattended(self.next_iteration, self.bind(inputs)?)?;
        Ok(self.push(Stage::InSlot(in_slot)))
    }

    pub fn receive(&mut self) -> Option<Result<Outputs>> {
        loop {
            if let Some(result) = self.finish_oldest()? {
                return Some(result);
            }
        }
    }

    /// Waits for the oldest iteration, if there is one. It has no result if it was cancelled.
    fn finish_oldest(&mut self) -> Option<Option<Result<Outputs>>> {
        let Pending { iteration, stage } = self.pending.pop_front()?;
        Some(match stage {
            Stage::Retired(result) => Some(result),
            Stage::InSlot(in_slot) => self.pass_slot_on(iteration, in_slot),
            Stage::Waiting(_) => unreachable!("only an earlier iteration can keep it waiting"),
        })
    }

    /// Discards the iterations in flight, and has the source go on from `start`.
    pub fn move_source(&mut self, start: Start) -> Result<()> {
        // Nobody wants their results, and so nobody wants their errors.
        while self.receive().is_some() {}
        self.refuse_if_poisoned()?;
        let executor = &self.engine.executor;
        let source = executor.source.as_ref().expect("only a source gives a start");
        source.move_to(start);
        executor.seed.store(source.seed(), Relaxed);
        self.next_iteration = source.first_iteration();
        Ok(())
    }

    fn push(&mut self, stage: Stage) -> u64 {
        let iteration = self.next_iteration;
        self.pending.push_back(Pending { iteration, stage });
        self.next_iteration += 1;
        iteration
    }

    fn refuse_if_poisoned(&self) -> Result<()> {
        self.executor().poison.get().map_or(Ok(()), |poison| Err(poison.clone()))
    }

    fn refuse_if_full(&self) -> Result<()> {
        self.refuse_if_poisoned()?;
        if self.is_full() { Err(Error::new(ErrorKind::Limit, FULL)) } else { Ok(()) }
    }

    fn bind(&self, inputs: &Inputs) -> Result<Binding> {
        let executor = self.executor();
        let bind = || executor.ports.bind(inputs, &executor.allocator);
        match bind() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                executor.ports.trim();
                bind()
            }
            other => other,
        }
    }

    /// Starts an iteration that the caller is not about to wait for.
    fn start_unattended(&mut self, iteration: u64, binding: Binding) -> Result<InSlot> {
        // Trifling work on the CPU is done sooner than a worker wakes.
        let inline = !self.hand_over && self.executor().allocator.gpu.is_none();
        let in_slot = self.start(iteration, binding, None, inline)?;
        if inline {
            // A poisoned runtime says so again on receipt.
            let _ = self.engine.wait(in_slot.started);
        }
        Ok(in_slot)
    }

    fn start(
        &mut self,
        iteration: u64,
        binding: Binding,
        caller: Option<&Consumer>,
        will_wait: bool,
    ) -> Result<InSlot> {
        self.refuse_if_full()?;
        let (executor, FreeSlot { slot, busy }) = (&self.engine.executor, &self.free[0]);
        let slot = *slot;
        // Before the state is locked, since this may call the user's code.
        if let Some(source) = &executor.source {
            source.prepare(iteration, self.next_to_receive())?;
        }
        let state = &executor.guard.state;
        let _turn = if state.is_empty() {
            None
        } else {
            let user = Arc::downgrade(&self.engine);
            Some(state.runtimes_turn(user, &|context, stream| executor.follow(context, stream))?)
        };
        state.refuse_if_lost()?;
        executor.fork(slot, *busy, &binding, caller).map_err(|fault| self.abandon(fault))?;
        self.free.pop_front();
        executor.slots[slot.0].begin(iteration, &binding);
        executor.admit(slot);
        Ok(InSlot { started: self.engine.start(slot, will_wait), binding, is_cancelled: false })
    }

    fn retire(
        &mut self,
        iteration: u64,
        InSlot { started, mut binding, .. }: InSlot,
        caller: Option<&Consumer>,
    ) -> Result<Outputs> {
        let (executor, id) = (&self.engine.executor, started.slot);
        let issued = self.engine.wait(started);
        let has_failed = executor.slots[id.0].has_failed();
        // An error or a trace is reported on the host, so then the host waits.
        let index_reports = &executor.slots[id.0].index_reports;
        let caller = caller
            .filter(|_| !has_failed && executor.recorder.is_none() && index_reports.is_empty());
        let finished = issued.and_then(|()| executor.join(id, caller)).and_then(|()| {
            match (&executor.recorder, &executor.allocator.gpu) {
                (Some(recorder), Some(gpu)) if !has_failed => {
                    recorder.collect(executor.program(), gpu, id, iteration)
                }
                (Some(recorder), _) => {
                    recorder.discard(id);
                    Ok(())
                }
                (None, _) => Ok(()),
            }
        });
        let free = FreeSlot { slot: id, busy: caller.is_some() };
        // Graphs on one stream run one after another, so the next may as well have this slot.
        if free.busy && executor.direct_stream(caller).is_none() {
            self.free.push_back(free);
        } else {
            self.free.push_front(free);
        }
        finished.map_err(|fault| self.abandon(fault))?;
        executor.dismiss(id);
        let failure = executor.slots[id.0].take_failure();
        if let Some((step, bad_index)) = index_reports.take() {
            return Err(executor.step_error(&executor.slots[id.0], step).caused_by(bad_index));
        }
        if let Some(failure) = failure {
            return Err(failure);
        }
        if let Some(stand_ins) = &executor.stand_ins {
            stand_ins.device_verdict(executor, id)?;
        }
        if let Some(caller) = caller {
            for block in executor.ports.varying_blocks(&binding) {
                block.add_consumer(caller);
            }
        }
        executor.slots[id.0].read_dims(&mut binding.dims);
        let (ports, results) = (executor.ports.clone(), executor.ports.results(&binding));
        Ok(Outputs { ports, results, dims: binding.dims, iteration, store: Default::default() })
    }

    fn abandon(&self, cause: Error) -> Error {
        teardown::halt(&self.engine, cause)
    }
}

impl Pending {
    fn is_cancelled(&self) -> bool {
        matches!(self.stage, Stage::InSlot(InSlot { is_cancelled: true, .. }))
    }
}
