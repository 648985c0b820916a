//! Runs a host task.

use std::{
    cell::{Cell, OnceCell},
    sync::atomic::Ordering::Relaxed,
};

use super::{Executor, frame::FrameBuffers, skip::is_skipped, slot::Slot};
use crate::{
    BoxError, Result,
    ops::{BATCH, CpuCall, Op},
    pool::Work,
    program::StepId,
    runtime::{
        lower::{SlotId, TaskId},
        operators::{HostStep, Operands, Routine},
    },
    tensor::ragged,
};

impl Executor {
    pub fn run_on_host(&self, slot_id: SlotId, task: TaskId) {
        let slot = &self.slots[slot_id.0];
        if slot.is_cancelled.load(Relaxed) {
            return;
        }
        let steps = &self.lowered.tasks[task.index()].steps;
        let mut frame = self.stand_ins.is_none().then(|| slot.frames[task.index()].lock());
        let mut buffers = frame.as_mut().map(|frame| &mut frame.operands);
        if let Some(buffers) = &mut buffers {
            buffers.refresh(self.program(), &self.locations, &slot.variables);
        }
        for (position, &step) in steps.iter().enumerate() {
            if slot.has_failed() || slot.index_reports.any() || self.is_poisoned() {
                return;
            }
            if let Some(buffers) = &buffers
                && self.program()[step].condition.is_some()
            {
                let operands = self.operands(slot, step, buffers.of_step(position));
                // SAFETY: the step is ready to run.
                if unsafe { is_skipped(operands) } {
                    self.skip_on_host(operands);
                    continue;
                }
            }
            let mut run = || self.run_step(slot_id, step, position, buffers.as_deref_mut());
            let outcome = match &self.recorder {
                None => run(),
                Some(recorder) => recorder.time_on_host(self.program(), slot, step, run),
            };
            if let Err(error) = outcome {
                slot.fail(error);
            }
        }
    }

    #[inline]
    fn run_step(
        &self,
        id: SlotId,
        step: StepId,
        position: usize,
        buffers: Option<&mut FrameBuffers>,
    ) -> Result<()> {
        let slot = &self.slots[id.0];
        match (buffers, &self.stand_ins) {
            (Some(buffers), _) => self.run_operator(slot, step, position, buffers),
            (None, Some(stand_ins)) => stand_ins.run_on_host(self, id, step),
            (None, None) => unreachable!("only a rehearsal has no buffers"),
        }
    }

    fn run_operator(
        &self,
        slot: &Slot,
        step: StepId,
        position: usize,
        buffers: &mut FrameBuffers,
    ) -> Result<()> {
        let operands = self.operands(slot, step, buffers.of_step(position));
        let mut samples_read = None;
        self.guarded(slot, step, || match &self.routines[step.index()] {
            Routine::Builtin(op, _) => {
                self.run_builtin(&**op, operands).map(|read| samples_read = read)
            }
            Routine::HostFn(function) => self.with_step(operands, |step| function(step)),
            Routine::HostOperator(operator) => {
                self.with_step(operands, |step| operator.lock().run(step))
            }
            Routine::Nothing => Ok(()),
            Routine::Copy => {
                self.copy_on_host(operands);
                Ok(())
            }
            Routine::Kernel(_) | Routine::DeviceFn(_) | Routine::DeviceOperator(_) => {
                unreachable!("device routines are bound to device tasks")
            }
            Routine::StandIn => unreachable!("a stand-in has no operands"),
        })?;
        // The last batch of an epoch may be short.
        if let Some(samples) = samples_read
            && let Some(batch) = self.ports.dim_position(BATCH)
        {
            slot.variables.dims[batch].fetch_min(samples, Relaxed);
            buffers.refresh(self.program(), &self.locations, &slot.variables);
        }
        Ok(())
    }

    fn run_builtin(&self, op: &dyn Op, operands: Operands) -> Result<Option<usize>, BoxError> {
        // SAFETY: the checker proved this of the plan, and readiness follows the plan.
        let mut call = unsafe { CpuCall::new(operands.inputs(), operands.written(), &self.pool) };
        call.seed = self.seed.load(Relaxed);
        call.iteration = operands.iteration;
        call.source = self.source.as_ref();
        op.run(&call).map(|()| call.samples_read.get())
    }

    fn with_step<T>(&self, operands: Operands, run: impl FnOnce(&HostStep) -> T) -> T {
        let taken = vec![Cell::new(false); operands.written().len()];
        let shares = !operands.node.step.sharing().is_empty();
        let copies = vec![OnceCell::new(); if shares { operands.inputs().len() } else { 0 }];
        run(&HostStep::new(operands, &self.pool, &taken, &copies))
    }

    fn copy_on_host(&self, operands: Operands) {
        const CHUNK: usize = 1 << 18;
        let (from, to) = (&operands.inputs()[0], &operands.outputs()[0]);
        if from.address == to.address {
            return;
        }
        // SAFETY: the checker proved that they have one type and do not overlap.
        let (bytes, source, target) =
            unsafe { (bytes_to_copy(operands), from.as_slice::<u8>(), to.as_mut_slice::<u8>()) };
        let work =
            Work { op: "copy", dtype: crate::DType::U8, elements: bytes, ns_per_element: 0.06 };
        self.pool.for_chunks(work, &mut target[..bytes], CHUNK, |index, part| {
            part.copy_from_slice(&source[index * CHUNK..][..part.len()]);
        });
    }
}

/// How much of a copy's source is in use.
///
/// # Safety
/// The source is in host memory, and its writer has finished.
pub(super) unsafe fn bytes_to_copy(operands: Operands) -> usize {
    let (node, from) = (operands.node, &operands.inputs()[0]);
    if !node.program[node.step.inputs[0]].ty.is_ragged() {
        return from.bytes;
    }
    // SAFETY: the caller's promise.
    ragged::used_bytes(unsafe { from.as_slice() }).min(from.bytes)
}
