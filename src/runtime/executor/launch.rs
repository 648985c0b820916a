//! Queues the work of one device step, on a stream or in a CUDA graph, or writes it down.

use std::{
    cell::{Cell, RefCell},
    ffi::c_void,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{
    Executor,
    frame::FrameBuffers,
    host::bytes_to_copy,
    replay::{DimBlock, Request},
    slot::Slot,
};
use crate::{
    Dim, Error, ErrorKind, Result,
    cuda::{Function, Launch, Queue, Recording, StreamRef},
    ops::{DeviceCall, Launcher, Op},
    program::{CopyKind, Extent, KernelArg, StepId, UserKernel},
    runtime::{
        lower::SlotId,
        messages::bad_input,
        operators::{DeviceStep, Operands, Routine},
    },
    suggest::did_you_mean,
};

/// The steps of one device task in one iteration.
pub(super) struct Steps<'a> {
    pub executor: &'a Executor,
    pub slot_id: SlotId,
    pub slot: &'a Slot,
    pub buffers: &'a FrameBuffers,
    /// Whether an operator has asked for the iteration's number.
    pub used_iteration: Cell<bool>,
    pub dim_block: &'a RefCell<DimBlock>,
}

impl Steps<'_> {
    /// `position` is the step's among the task's. An error of kind `Operator` is the user's; any
    /// other is the driver's.
    pub fn launch(&self, queue: &mut Queue, step: StepId, position: usize) -> Result<()> {
        let (executor, slot) = (self.executor, self.slot);
        let from_driver = |cause| self.driver_error(step, cause);
        if let Some(stand_ins) = &executor.stand_ins {
            return stand_ins.launch(self.slot_id, step, queue).map_err(from_driver);
        }
        let operands = executor.operands(slot, step, self.buffers.of_step(position));
        let mut queued = Ok(());
        executor.guarded(slot, step, || {
            queued = match (&executor.routines[step.index()], operands.node.step.kernel(), queue) {
                (Routine::Builtin(op, Some(kernels)), _, queue) => {
                    let stream = operands.node.step.stream.expect("a device step has a stream");
                    let stream = &executor.streams[stream.index()];
                    let launcher = &mut kernels.launcher(queue, stream, self.slot_id.0);
                    self.launch_builtin(&**op, step, operands, launcher)
                }
                (Routine::Kernel(function), Some(kernel), queue) => {
                    self.launch_kernel(function, kernel, operands, queue)
                }
                (Routine::Nothing, ..) => Ok(()),
                (Routine::Copy, _, Queue::Stream(stream)) => copy(operands, *stream),
                (Routine::DeviceFn(function), _, Queue::Stream(stream)) => {
                    return self.with_step(operands, position, *stream, |it| function(it));
                }
                (Routine::DeviceOperator(operator), _, Queue::Stream(stream)) => {
                    return self
                        .with_step(operands, position, *stream, |it| operator.lock().launch(it));
                }
                _ => unreachable!("host routines are in host tasks, and only kernels become nodes"),
            };
            Ok(())
        })?;
        queued.map_err(from_driver)
    }

    /// Writes down what [`Self::launch`] would queue for a built-in or a graph's kernel.
    pub fn record(&self, recording: &mut Recording, step: StepId, position: usize) -> Result<()> {
        let (executor, slot) = (self.executor, self.slot);
        let operands = executor.operands(slot, step, self.buffers.of_step(position));
        let mut recorded = Ok(());
        executor.guarded(slot, step, || {
            match (&executor.routines[step.index()], operands.node.step.kernel()) {
                (Routine::Builtin(op, Some(kernels)), _) => {
                    recorded = self.launch_builtin(
                        &**op,
                        step,
                        operands,
                        &mut kernels.recorder(recording),
                    );
                }
                (Routine::Kernel(function), Some(kernel)) => {
                    recording.push_words(
                        function,
                        self.shape(kernel),
                        self.words(kernel, operands),
                    );
                }
                _ => unreachable!("only our own launches are patched"),
            }
            Ok(())
        })?;
        recorded.map_err(|cause| self.driver_error(step, cause))
    }

    pub fn dim_values(&self) -> &[AtomicUsize] {
        &self.slot.variables.dims
    }

    fn driver_error(&self, step: StepId, cause: Error) -> Error {
        self.executor.step_error(self.slot, step).caused_by(cause).with_kind(ErrorKind::Device)
    }

    fn launch_builtin(
        &self,
        op: &dyn Op,
        step: StepId,
        operands: Operands,
        launcher: &mut dyn Launcher,
    ) -> Result<()> {
        op.launch(&mut DeviceCall {
            inputs: operands.inputs(),
            outputs: operands.outputs(),
            scratch: operands.scratch().map_or(0, |scratch| scratch.address),
            bad_index: self.slot.index_reports.address(step),
            launcher,
        })
    }

    fn with_step<T>(
        &self,
        operands: Operands,
        position: usize,
        stream: StreamRef,
        launch: impl FnOnce(&DeviceStep) -> T,
    ) -> T {
        let executor = self.executor;
        let dim_address = |name: &str| {
            let Some(dim) = executor.ports.dim_position(name) else {
                let names = executor.program().dims.iter().filter_map(Dim::name);
                let hint = did_you_mean(name, names);
                return Err(bad_input(format!("the plan has no dimension `{name}`{hint}")));
            };
            let request = Request { position, dim };
            self.dim_block.borrow_mut().address(
                request,
                self.dim_values(),
                &executor.allocator,
                stream,
            )
        };
        launch(&DeviceStep::new(operands, stream, &self.used_iteration, &dim_address))
    }

    fn extent(&self, extent: &Extent) -> u64 {
        let mut product = 1u64;
        for dim in extent {
            let size = match dim.name().and_then(|name| self.executor.ports.dim_position(name)) {
                Some(position) => self.dim_values()[position].load(Relaxed) as u64,
                None => dim.max(),
            };
            product = product.saturating_mul(size);
        }
        product
    }

    fn shape(&self, kernel: &UserKernel) -> Launch {
        let blocks = |axis: usize| {
            self.extent(&kernel.threads[axis]).div_ceil(kernel.block[axis].max(1).into())
        };
        let grid = [0, 1, 2].map(|axis| u32::try_from(blocks(axis)).unwrap_or(u32::MAX));
        Launch { grid, block: kernel.block, shared_bytes: kernel.shared_bytes }
    }

    /// A word for each of the kernel's parameters.
    fn words(&self, kernel: &UserKernel, operands: Operands) -> impl Iterator<Item = u64> {
        // CUDA's hosts are little-endian, so a narrower value is the start of its word.
        let scalars = kernel.args.iter().map(|argument| match argument {
            KernelArg::I32(value) => u64::from(*value as u32),
            KernelArg::I64(value) => *value as u64,
            KernelArg::F32(value) => value.to_bits().into(),
            KernelArg::F64(value) => value.to_bits(),
            KernelArg::Size(extent) => self.extent(extent),
        });
        operands
            .inputs()
            .iter()
            .chain(operands.written())
            .map(|buffer| buffer.address)
            .chain(scalars)
    }

    fn launch_kernel(
        &self,
        function: &Function,
        kernel: &UserKernel,
        operands: Operands,
        queue: &mut Queue,
    ) -> Result<()> {
        let mut words: Vec<u64> = self.words(kernel, operands).collect();
        let mut pointers: Vec<*mut c_void> =
            words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
        // SAFETY: whoever built the runtime vouched for the plan's kernels.
        unsafe { function.launch(queue, self.shape(kernel), &mut pointers) }
    }
}

fn copy(operands: Operands, stream: StreamRef) -> Result<()> {
    let (from, to) = (&operands.inputs()[0], &operands.outputs()[0]);
    // SAFETY: the checker proved that both have one type, are in the right memory, and are live
    // until the step finishes. An upload is issued once its source has been written.
    unsafe {
        match operands.node.step.copy() {
            Some(CopyKind::Upload) => {
                stream.upload(to.address, from.address, bytes_to_copy(operands))
            }
            Some(CopyKind::Download) => stream.download(to.address, from.address, from.bytes),
            Some(CopyKind::Stage) | None => unreachable!("only these two copies use a stream"),
        }
    }
}
