//! Issues a device task, on streams or as a CUDA graph.

mod graphs;

use std::{
    cell::Cell,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use self::graphs::Replaying;
use super::{
    Executor,
    frame::Frame,
    launch::Steps,
    replay::{Graphs, ReplayRecord, Replays},
    skip::is_skipped,
};
use crate::{
    Error, ErrorKind, Result,
    cuda::{Context, Event, Queue, Replay, StreamRef},
    program::{StepId, StreamId},
    runtime::{
        lower::{Command, Script, SlotId, Task, TaskId},
        operators::Operands,
    },
    user_code::guarded_log,
};

/// One device task of one iteration.
struct Issue<'a> {
    steps: Steps<'a>,
    task: &'a Task,
    script: &'a Script,
    record: &'a ReplayRecord,
    /// The caller's stream, if the task is ordered against that alone.
    direct_stream: Option<StreamRef>,
}

impl Executor {
    /// The context is bound and `issuing` is held. An error is the driver's, and poisons.
    pub fn issue(
        &self,
        context: &Arc<Context>,
        spare: &Event,
        slot_id: SlotId,
        task: TaskId,
    ) -> Result<()> {
        let (task, slot) = (task.index(), &self.slots[slot_id.0]);
        let Frame { operands, replays } = &mut *slot.frames[task].lock();
        operands.refresh(self.program(), &self.locations, &slot.variables);
        let Replays { graphs, dims, patcher, dim_block } = replays;
        let used_iteration = Cell::new(false);
        let issue = Issue {
            steps: Steps {
                executor: self,
                slot_id,
                slot,
                buffers: operands,
                used_iteration,
                dim_block,
            },
            task: &self.lowered.tasks[task],
            script: &self.lowered.scripts[task],
            record: &self.replay_records[task],
            direct_stream: if self.lowered.runs_on_any_stream {
                *slot.direct_stream.lock()
            } else {
                None
            },
        };
        for event in &issue.script.waits {
            issue.lead().wait(&slot.events[event.0])?;
        }
        for event in &issue.script.carried_waits {
            issue.lead().wait(&self.carried_events[event.0])?;
        }
        if slot.is_cancelled.load(Relaxed) {
            issue.on_lead(spare, || Ok(()))?;
        } else if issue.is_skipped() {
            issue.on_lead(spare, || issue.skip())?;
        } else if issue.task.replayable && !issue.record.is_given_up() && !slot.has_failed() {
            issue.replay(Replaying::new(&issue, context, dims, patcher), graphs, spare)?;
        } else {
            issue.on_streams(spare)?;
        }
        match issue.script.carried_done {
            Some(event) => issue.lead().record(&self.carried_events[event.0]),
            None => Ok(()),
        }
    }
}

impl Issue<'_> {
    /// Issues the task as a graph, or on streams while it has none.
    fn replay(&self, mut replaying: Replaying, graphs: &mut Graphs, spare: &Event) -> Result<()> {
        match replaying.find(graphs) {
            Some(replay) => self.as_graph(replay)?,
            None => {
                self.on_streams(spare)?;
                match self.steps.slot.has_failed() {
                    true => graphs.forget_last_unless_built(),
                    false => replaying.learn(graphs),
                }
            }
        }
        // A graph that was captured with this iteration's number was right for this one launch.
        if self.steps.used_iteration.get() {
            self.give_up("one of them reads the iteration's number");
        } else if let Some(reason) = graphs.reason_to_give_up() {
            self.give_up(reason);
        }
        Ok(())
    }

    fn stream(&self, stream: StreamId) -> StreamRef {
        *self.steps.executor.streams[stream.index()]
    }

    fn lead(&self) -> StreamRef {
        self.stream(self.script.lead)
    }

    fn done(&self) -> Option<&Event> {
        self.script.done.map(|done| &self.steps.slot.events[done.0])
    }

    fn operands(&self, position: usize) -> Operands<'_> {
        let Steps { executor, slot, buffers, .. } = self.steps;
        executor.operands(slot, self.task.steps[position], buffers.of_step(position))
    }

    /// A task's steps share one condition. A rehearsal has no values, and runs them all.
    fn is_skipped(&self) -> bool {
        let Steps { executor, slot, .. } = self.steps;
        // SAFETY: a task is issued once its condition is written, unless the iteration has failed.
        executor.stand_ins.is_none()
            && !slot.has_failed()
            && unsafe { is_skipped(self.operands(0)) }
    }

    /// One stream keeps the plan's order, so the task needs none of its own events.
    fn skip(&self) -> Result<()> {
        for position in 0..self.task.steps.len() {
            self.steps.executor.skip_on_device(self.operands(position), self.lead())?;
        }
        Ok(())
    }

    fn on_streams(&self, spare: &Event) -> Result<()> {
        self.on_lead(spare, || {
            self.steps.dim_block.borrow_mut().begin();
            self.steps.dim_block.borrow_mut().fill(self.steps.dim_values(), self.lead())?;
            // A failed iteration keeps its waits and records, so that its end covers all its work.
            self.body(|stream, step, position| match self.launch(stream, step, position) {
                Err(error) if error.kind() == ErrorKind::Operator => {
                    self.steps.slot.fail(error);
                    Ok(())
                }
                other => other,
            })
        })
    }

    /// Issues `work`, which begins and ends on the lead stream, and marks its end.
    fn on_lead(&self, spare: &Event, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if let Some(direct_stream) = self.direct_stream {
            direct_stream.record(spare)?;
            self.lead().wait(spare)?;
        }
        work()?;
        if let Some(done) = self.done() {
            self.lead().record(done)?;
            if let Some(direct_stream) = self.direct_stream {
                direct_stream.wait(done)?;
            }
        }
        Ok(())
    }

    fn as_graph(&self, replay: &Replay) -> Result<()> {
        let stream = self.direct_stream.unwrap_or(self.lead());
        // SAFETY: every address and dimension that can have changed is in the key, or patched.
        unsafe { replay.launch(stream) }?;
        self.steps.executor.graph_launches.fetch_add(1, Relaxed);
        if let Some(done) = self.done()
            && let Err(fault) = stream.record(done)
        {
            // Without its event, nothing could wait later for a graph on the caller's stream.
            stream.synchronize()?;
            return Err(fault);
        }
        Ok(())
    }

    fn give_up(&self, reason: &str) {
        self.record.give_up();
        self.warn(reason);
    }

    fn warn(&self, reason: &str) {
        let first = &self.steps.executor.program()[self.task.steps[0]].name;
        guarded_log!(
            Warn,
            "`{first}` and the steps around it go on streams, not in a CUDA graph: {reason}"
        );
    }

    /// Follows the script on streams. `launch` is given each step, with its position in the task.
    fn body(&self, mut launch: impl FnMut(StreamRef, StepId, usize) -> Result<()>) -> Result<()> {
        let events = &self.steps.slot.events;
        let mut position = 0;
        for &command in &self.script.body {
            match command {
                Command::Wait(stream, event) => self.stream(stream).wait(&events[event.0])?,
                Command::Record(stream, event) => self.stream(stream).record(&events[event.0])?,
                Command::Launch(stream, step) => {
                    launch(self.stream(stream), step, position)?;
                    position += 1;
                }
            }
        }
        Ok(())
    }

    fn launch(&self, stream: StreamRef, step: StepId, position: usize) -> Result<()> {
        let Steps { executor, slot_id, slot, .. } = self.steps;
        if executor.is_poisoned() {
            return Err(Error::new(ErrorKind::Poisoned, "stopped"));
        }
        // An error, since a graph must be whole even if the iteration fails while it is captured.
        if slot.has_failed() {
            return Err(Error::new(ErrorKind::Operator, "passed over"));
        }
        let launch = || self.steps.launch(&mut Queue::Stream(stream), step, position);
        match &executor.recorder {
            Some(recorder) => {
                recorder.time_on_device(executor.program(), slot_id, step, stream, launch)
            }
            None => launch(),
        }
    }
}
