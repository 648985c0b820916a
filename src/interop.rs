//! Safe forms of the raw-handle calls, in cudarc 0.19's types.

use std::{fmt, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

use crate::{
    Element, Error, ErrorKind, Inputs, Node, Outputs, Result, Runtime, RuntimeBuilder, Tensor,
    cuda::StreamRef, runtime::Consumer,
};

fn consumer(stream: &Arc<CudaStream>) -> Result<Consumer> {
    const PER_THREAD: usize = 2;
    if stream.cu_stream() as usize == PER_THREAD {
        let message =
            "the per-thread default stream cannot be used: results may be freed on any thread";
        return Err(Error::new(ErrorKind::Input, message));
    }
    // SAFETY: the consumer owns the stream along with its handle.
    let handle = unsafe { StreamRef::from_raw(stream.cu_stream().cast()) };
    Ok(Consumer { stream: handle, _owner: Some(stream.clone()) })
}

impl RuntimeBuilder {
    /// Runs in the caller's context, whatever the target. The context is left as it is.
    pub fn context(self, context: &Arc<CudaContext>) -> Self {
        // SAFETY: the runtime and its tensors own the context along with its handle.
        unsafe { self.context_owned_by(context.cu_ctx().cast(), Some(context.clone())) }
    }
}

impl Runtime {
    /// Starts describing an iteration on the caller's buffers, ordered against `stream` by events.
    ///
    /// ```no_run
    /// # fn example(runtime: &mut streamplan::Runtime) -> Result<(), streamplan::BoxError> {
    /// let stream = cudarc::driver::CudaContext::new(0)?.new_stream()?;
    /// let x = stream.clone_htod(&[1.0f32; 64])?;
    /// let mut y = stream.alloc_zeros::<f32>(64)?;
    /// runtime.on_stream(&stream).input("x", &[64], &x).output("y", &mut y).enqueue()?;
    /// let result = stream.clone_dtoh(&y)?;
    /// # Ok(()) }
    /// ```
    pub fn on_stream<'a>(&'a mut self, stream: &'a Arc<CudaStream>) -> OnStream<'a> {
        OnStream { runtime: self, stream, inputs: Inputs::new(), guards: Vec::new() }
    }
}

/// One iteration on the caller's stream and buffers; see [`Runtime::on_stream`].
#[must_use = "nothing runs until `enqueue`"]
pub struct OnStream<'a> {
    runtime: &'a mut Runtime,
    stream: &'a Arc<CudaStream>,
    inputs: Inputs,
    /// When dropped, they tell cudarc that the stream uses each buffer up to that point.
    guards: Vec<SyncOnDrop<'a>>,
}

impl<'a> OnStream<'a> {
    /// Gives a buffer, or its start, as an input of this shape.
    pub fn input<T: Element>(
        mut self,
        name: &str,
        shape: &[usize],
        buffer: &'a impl DevicePtr<T>,
    ) -> Self {
        let elements = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size));
        if elements.is_none_or(|elements| elements > buffer.len()) {
            let reason = format!("{} elements do not fill the shape {shape:?}", buffer.len());
            return self.with(|inputs| inputs.refuse(name, &reason));
        }
        if !self.shares_context(buffer.stream()) {
            return self.with(|inputs| inputs.refuse(name, FOREIGN));
        }
        let (address, guard) = buffer.device_ptr(self.stream);
        self.guards.push(guard);
        // SAFETY: it is borrowed until the work is issued, and cudarc then orders its other uses,
        // and its release, after the stream.
        self.with(|inputs| unsafe { inputs.device_raw(name, address, T::DTYPE, shape) })
    }

    /// Has an output written to the start of a buffer.
    pub fn output<T: Element>(mut self, name: &str, buffer: &'a mut impl DevicePtrMut<T>) -> Self {
        if !self.shares_context(buffer.stream()) {
            return self.with(|inputs| inputs.refuse(name, FOREIGN));
        }
        let elements = buffer.len();
        let (address, guard) = buffer.device_ptr_mut(self.stream);
        self.guards.push(guard);
        // SAFETY: as in `input`, and the borrow is exclusive.
        self.with(|inputs| unsafe { inputs.output_raw(name, address, T::DTYPE, elements) })
    }

    /// Adds inputs of other kinds, and dimensions.
    pub fn inputs(self, more: Inputs) -> Self {
        self.with(|inputs| inputs.merged(more))
    }

    fn with(self, more: impl FnOnce(Inputs) -> Inputs) -> Self {
        Self { inputs: more(self.inputs), ..self }
    }

    fn shares_context(&self, stream: &CudaStream) -> bool {
        self.runtime.context_raw().is_none_or(|own| own == stream.context().cu_ctx().cast())
    }

    /// Issues the iteration, as [`Runtime::enqueue_raw`] does. The result holds the outputs that
    /// were given no buffer; they are ready for work on the stream.
    pub fn enqueue(self) -> Result<Outputs> {
        if !self.shares_context(self.stream) {
            return Err(Error::new(ErrorKind::Input, format!("the stream: {FOREIGN}")));
        }
        self.runtime.enqueue(&consumer(self.stream)?, &self.inputs)
    }
}

const FOREIGN: &str = "it is in another CUDA context than the runtime";

impl Tensor<'_> {
    /// Notes that work on `stream` reads this tensor. When the tensor is freed, its memory is
    /// reused only after all that is then queued there. The stream is of the runtime's context.
    pub fn use_on(&self, stream: &Arc<CudaStream>) -> Result<()> {
        if self.context_raw().is_some_and(|own| own != stream.context().cu_ctx().cast()) {
            return Err(Error::new(ErrorKind::Input, format!("the stream: {FOREIGN}")));
        }
        consumer(stream).map(|consumer| self.add_consumer(&consumer))
    }
}

impl Node<'_> {
    /// The node's stream as cudarc's type, for `launch_builder` or a cuBLAS handle.
    ///
    /// # Safety
    /// `context` is the runtime's, and the result is not used once the runtime has dropped. An
    /// operator's own state may keep it.
    pub unsafe fn cudarc_stream(&self, context: &Arc<CudaContext>) -> Result<Arc<CudaStream>> {
        let on_host = || Error::new(ErrorKind::Input, format!("`{}` has no stream", self.name()));
        // SAFETY: the caller's promise.
        Ok(unsafe { context.wrap_borrowed_stream(self.stream_raw().ok_or_else(on_host)?.cast()) })
    }
}

impl fmt::Debug for OnStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnStream")
            .field("runtime", &self.runtime)
            .field("inputs", &self.inputs)
            .finish_non_exhaustive()
    }
}
