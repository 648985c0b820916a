//! For callers with deadlines: waits that end, a backlog, cancelling, and outputs ahead of the rest.
//!
//! A caller who waits here runs no step, since it could not leave one when its time is up.

use std::{
    mem, thread,
    time::{Duration, Instant},
};

use super::{InSlot, Pending, Ring, Stage};
use crate::{
    Result, limits,
    runtime::{
        io::{Inputs, Outputs},
        lower::{EventId, SlotId, TaskKind},
        memory::Region,
        messages::bad_input,
    },
};

/// CUDA has no wait with a timeout, so events are polled: at first without a pause, since the
/// shortest sleep takes about 60 us, and then after this share of the time waited so far.
const POLL_SHARE: u32 = 32;
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

impl Ring {
    /// Submits an iteration, which waits if no slot is free. Beyond `backlog` such, the oldest is
    /// dropped. Returns both numbers.
    pub fn submit_latest(&mut self, inputs: &Inputs, backlog: usize) -> Result<(u64, Option<u64>)> {
        if self.executor().source.is_some() {
            return Err(bad_input("a plan with a source drops no batch: use `submit`"));
        }
        if self.is_full() {
            self.retire_finished();
        }
        if !self.is_full() {
            return Ok((self.submit(inputs)?, None));
        }
        self.refuse_if_poisoned()?;
        let iteration = self.push(Stage::Waiting(self.bind(inputs)?));
        let oldest = self.first_waiting();
        let is_over = self.pending.len() - oldest > backlog;
        let dropped = if is_over { self.pending.remove(oldest) } else { None };
        Ok((iteration, dropped.map(|dropped| dropped.iteration)))
    }

    pub fn cancel(&mut self, iteration: u64) -> bool {
        let Ok(position) = self.position(iteration) else { return false };
        match &mut self.pending[position].stage {
            Stage::Waiting(_) => self.pending.remove(position).is_some(),
            // A source's batch would be lost.
            Stage::InSlot(in_slot) if self.engine.executor.source.is_none() => {
                in_slot.is_cancelled = self.engine.cancel(in_slot.started);
                in_slot.is_cancelled
            }
            Stage::InSlot(_) | Stage::Retired(_) => false,
        }
    }

    pub fn receive_timeout(&mut self, timeout: Duration) -> Option<Result<Outputs>> {
        let receive = |ring: &mut Self| {
            while ring.pending.front().is_some_and(|oldest| ring.has_finished(oldest)) {
                if let Some(result) = ring.finish_oldest().flatten() {
                    return Some(Some(result));
                }
            }
            ring.serve_backlog();
            (ring.pending() == 0).then_some(None)
        };
        self.wait_for(timeout, receive).flatten()
    }

    pub fn output(
        &mut self,
        iteration: u64,
        name: &str,
        timeout: Duration,
    ) -> Result<Option<Region>> {
        let output = self.executor().ports.output_position(name)?;
        let take = |ring: &mut Self| {
            ring.serve_backlog();
            match ring.is_written(iteration, output) {
                Ok(true) => Some(ring.region(iteration, output, name)),
                Ok(false) => None,
                Err(error) => Some(Err(error)),
            }
        };
        self.wait_for(timeout, take).transpose()
    }

    /// Whether the graph's output at this position is final in a pending iteration.
    pub fn is_written(&self, iteration: u64, output: usize) -> Result<bool> {
        let started = match &self.pending[self.position(iteration)?].stage {
            Stage::Retired(result) => return result.as_ref().map(|_| true).map_err(Clone::clone),
            Stage::InSlot(in_slot) => in_slot.started,
            Stage::Waiting(_) if self.retired() >= limits::IN_FLIGHT => {
                let message = format!("{} results are waiting: receive them", limits::IN_FLIGHT);
                return Err(bad_input(message));
            }
            Stage::Waiting(_) => return self.refuse_if_poisoned().map(|()| false),
        };
        let executor = self.executor();
        let task = executor.lowered.output_tasks[output];
        let mut is_written = self.engine.has_finished_task(started, task);
        if is_written && executor.lowered.tasks[task.index()].kind == TaskKind::Device {
            let done = executor.lowered.scripts[task.index()].done;
            is_written = self.have_happened(started.slot, done.as_slice());
        }
        // Only now, since a failure may be why the task has finished.
        self.refuse_if_poisoned()?;
        executor.failure_so_far(started.slot).map_or(Ok(is_written), Err)
    }

    fn region(&mut self, iteration: u64, output: usize, name: &str) -> Result<Region> {
        let (position, executor) = (self.position(iteration)?, &self.engine.executor);
        let region = match &mut self.pending[position].stage {
            Stage::Retired(Ok(outputs)) => outputs.results[output].clone(),
            Stage::InSlot(InSlot { started, binding, .. }) => {
                executor.slots[started.slot.0].read_dims(&mut binding.dims);
                executor.ports.result(binding, output)
            }
            Stage::Retired(Err(_)) | Stage::Waiting(_) => unreachable!("its output is written"),
        };
        region.ok_or_else(|| bad_input(format!("output `{name}` is in the caller's own buffer")))
    }

    /// Calls `look` whenever it may have a new answer, until it has one or the time is up.
    pub fn wait_for<T>(
        &mut self,
        timeout: Duration,
        mut look: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let start = Instant::now();
        loop {
            let seen = self.engine.news();
            if let Some(found) = look(self) {
                return Some(found);
            }
            let waited = start.elapsed();
            let mut pause = timeout.checked_sub(waited).filter(|left| !left.is_zero())?;
            if self.executor().allocator.gpu.is_some() {
                pause = pause.min(waited / POLL_SHARE).min(LONGEST_PAUSE);
            }
            if pause < SHORTEST_PAUSE {
                thread::yield_now();
            } else {
                self.engine.await_news(seen, pause);
            }
        }
    }

    /// Starts waiting iterations in the slots of those that have finished.
    pub fn serve_backlog(&mut self) {
        if self.first_waiting() < self.pending.len() {
            self.retire_finished();
        }
    }

    /// Frees the slots of cancelled iterations whose tasks have passed.
    pub fn free_cancelled_slots(&mut self) {
        let has_passed = |ring: &Self, it: &Pending| it.is_cancelled() && ring.has_finished(it);
        while let Some(position) = self.pending.iter().position(|it| has_passed(self, it)) {
            self.retire_at(position);
        }
    }

    /// For a caller who blocks anyway, and has nothing to receive in order to get that slot.
    pub fn await_cancelled_slot(&mut self) {
        while self.is_full()
            && let Some(position) = self.pending.iter().position(Pending::is_cancelled)
        {
            self.retire_at(position);
        }
    }

    /// Frees the slots of finished iterations, also past one that is slow. Their results are kept,
    /// up to a limit.
    fn retire_finished(&mut self) {
        let can_retire = |ring: &Self, it: &Pending| {
            matches!(it.stage, Stage::InSlot(_)) && ring.has_finished(it)
        };
        while self.retired() < limits::IN_FLIGHT
            && let Some(position) = self.pending.iter().position(|it| can_retire(self, it))
        {
            self.retire_at(position);
        }
    }

    fn retire_at(&mut self, position: usize) {
        let Some(Pending { iteration, stage: Stage::InSlot(in_slot) }) =
            self.pending.remove(position)
        else {
            unreachable!("it is in a slot");
        };
        if let Some(result) = self.pass_slot_on(iteration, in_slot) {
            self.pending.insert(position, Pending { iteration, stage: Stage::Retired(result) });
        }
    }

    /// Retires an iteration, and gives its slot to the oldest that waits. Returns its result,
    /// unless it was cancelled.
    pub(super) fn pass_slot_on(
        &mut self,
        iteration: u64,
        in_slot: InSlot,
    ) -> Option<Result<Outputs>> {
        let is_wanted = !in_slot.is_cancelled;
        let result = self.retire(iteration, in_slot, None);
        let position = self.first_waiting();
        for position in position..self.pending.len() {
            if self.is_full() {
                break;
            }
            let Pending { iteration, stage: Stage::Waiting(binding) } = &mut self.pending[position]
            else {
                unreachable!("those that wait stand last");
            };
            let (iteration, binding) = (*iteration, mem::take(binding));
            self.pending[position].stage = match self.start_unattended(iteration, binding) {
                Ok(in_slot) => Stage::InSlot(in_slot),
                Err(refusal) => Stage::Retired(Err(refusal)),
            };
        }
        is_wanted.then_some(result)
    }

    fn first_waiting(&self) -> usize {
        self.pending.partition_point(|pending| !matches!(pending.stage, Stage::Waiting(_)))
    }

    fn retired(&self) -> usize {
        self.pending.iter().filter(|pending| matches!(pending.stage, Stage::Retired(_))).count()
    }

    fn position(&self, iteration: u64) -> Result<usize> {
        let found = self.pending.binary_search_by_key(&iteration, |pending| pending.iteration);
        found.ok().filter(|&position| !self.pending[position].is_cancelled()).ok_or_else(|| {
            let why = match iteration < self.next_iteration {
                true => "was received, dropped or cancelled",
                false => "has not been submitted",
            };
            bad_input(format!("iteration {iteration} {why}"))
        })
    }

    /// Whether receiving it would not block.
    fn has_finished(&self, pending: &Pending) -> bool {
        match &pending.stage {
            Stage::Waiting(_) => false,
            Stage::InSlot(InSlot { started, .. }) => {
                let last_events = &self.executor().lowered.last_events;
                self.engine.has_finished(*started) && self.have_happened(started.slot, last_events)
            }
            Stage::Retired(_) => true,
        }
    }

    /// It is also true once the runtime is poisoned, as it is if the driver cannot tell.
    fn have_happened(&self, slot: SlotId, events: &[EventId]) -> bool {
        let executor = self.executor();
        executor.is_poisoned()
            || executor.have_happened(slot, events).unwrap_or_else(|fault| {
                self.abandon(fault);
                true
            })
    }
}
