//! A built-in step's kernels, each loaded when it is first needed.

#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use crate::{
    Error, ErrorKind, Result,
    cuda::{Blas, Context, Function, Gemm, Kernel, Launch, Queue, Recording, Stream},
    ops::{Buffer, DeviceCall, Launcher, Op},
    program::{ALIGNMENT, Program, Step, TensorId},
};

pub(crate) struct BuiltinKernels {
    context: Arc<Context>,
    kernels: Vec<(Kernel, OnceLock<Function>)>,
    /// If the step wants cuBLAS at its largest shapes, and the library is there.
    blas: Option<Arc<Blas>>,
    pub launches_at_bounds: usize,
    /// The same without cuBLAS, which is how the step runs in a graph that is patched.
    pub own_launches_at_bounds: usize,
}

impl BuiltinKernels {
    /// Loads those that the step launches at its largest shapes and on aligned memory, so that
    /// a driver that refuses them does so now, and few iterations wait for its compiler.
    pub fn new(
        context: &Arc<Context>,
        op: &dyn Op,
        program: &Program,
        step: &Step,
    ) -> Result<Self> {
        let kernels = op.kernels().into_iter().map(|kernel| (kernel, OnceLock::new())).collect();
        let kernels = Self {
            context: context.clone(),
            kernels,
            blas: None,
            launches_at_bounds: 0,
            own_launches_at_bounds: 0,
        };
        let at_bounds = |tensors: &[TensorId]| -> Vec<Buffer> {
            tensors.iter().map(|&id| Buffer::at_bounds(&program[id].ty, ALIGNMENT)).collect()
        };
        let dry_run = |allows_blas| -> Result<_> {
            let mut loading =
                OnlyLoading { kernels: &kernels, allows_blas, launches: 0, blas: None };
            op.launch(&mut DeviceCall {
                inputs: &at_bounds(step.operands()),
                outputs: &at_bounds(&step.outputs),
                scratch: ALIGNMENT,
                bad_index: ALIGNMENT,
                launcher: &mut loading,
            })?;
            Ok((loading.launches, loading.blas))
        };
        let (launches_at_bounds, blas) = dry_run(true)?;
        let own_launches_at_bounds =
            if blas.is_some() { dry_run(false)?.0 } else { launches_at_bounds };
        Ok(Self { blas, launches_at_bounds, own_launches_at_bounds, ..kernels })
    }

    pub fn has_blas(&self) -> bool {
        self.blas.is_some()
    }

    /// `stream` is the step's, and `slot` its iteration's.
    pub fn launcher<'a>(
        &'a self,
        queue: &'a mut Queue,
        stream: &'a Stream,
        slot: usize,
    ) -> impl Launcher {
        Launching { kernels: self, queue, stream, slot }
    }

    /// Writes launches down, and queues nothing.
    pub fn recorder<'a>(&'a self, recording: &'a mut Recording) -> impl Launcher {
        OnlyRecording { kernels: self, recording }
    }

    fn function(&self, position: usize) -> Result<&Function> {
        let (kernel, loaded) = &self.kernels[position];
        if let Some(function) = loaded.get() {
            return Ok(function);
        }
        let function = Function::builtin(&self.context, kernel)?;
        Ok(loaded.get_or_init(|| function))
    }
}

struct OnlyLoading<'a> {
    kernels: &'a BuiltinKernels,
    allows_blas: bool,
    launches: usize,
    blas: Option<Arc<Blas>>,
}

impl Launcher for OnlyLoading<'_> {
    fn launch(&mut self, kernel: usize, _shape: Launch, _argument: &[u8]) -> Result<()> {
        self.launches += 1;
        self.kernels.function(kernel).map(drop)
    }

    fn gemm(&mut self, product: &Gemm) -> Result<bool> {
        if self.allows_blas && self.blas.is_none() {
            self.blas = Blas::shared(&self.kernels.context)?;
        }
        let is_taken = self.blas.is_some() && (product.is_empty() || product.fits_blas());
        self.launches += usize::from(is_taken && !product.is_empty());
        Ok(is_taken)
    }
}

struct OnlyRecording<'a> {
    kernels: &'a BuiltinKernels,
    recording: &'a mut Recording,
}

impl Launcher for OnlyRecording<'_> {
    fn launch(&mut self, kernel: usize, shape: Launch, argument: &[u8]) -> Result<()> {
        self.recording.push_struct(self.kernels.function(kernel)?, shape, argument);
        Ok(())
    }

    fn gemm(&mut self, product: &Gemm) -> Result<bool> {
        let is_taken = self.kernels.has_blas() && (product.is_empty() || product.fits_blas());
        self.recording.calls_blas |= is_taken && !product.is_empty();
        Ok(is_taken)
    }
}

struct Launching<'a, 'queue> {
    kernels: &'a BuiltinKernels,
    queue: &'a mut Queue<'queue>,
    stream: &'a Stream,
    slot: usize,
}

impl Launcher for Launching<'_, '_> {
    fn launch(&mut self, kernel: usize, shape: Launch, argument: &[u8]) -> Result<()> {
        let function = self.kernels.function(kernel)?;
        let mut arguments = [argument.as_ptr().cast_mut().cast()];
        // SAFETY: a built-in kernel takes this one struct, and keeps to its step's buffers.
        unsafe { function.launch(self.queue, shape, &mut arguments) }
    }

    fn gemm(&mut self, product: &Gemm) -> Result<bool> {
        let Some(blas) = &self.kernels.blas else { return Ok(false) };
        match self.queue {
            _ if product.is_empty() => Ok(true),
            _ if !product.fits_blas() => Ok(false),
            // SAFETY: a built-in keeps to its step's buffers.
            Queue::Stream(_) => unsafe { blas.gemm(product, self.stream, self.slot) },
            Queue::Graph(..) => Err(Error::new(ErrorKind::Device, "cuBLAS needs a stream")),
        }
    }
}
