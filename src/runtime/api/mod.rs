//! [`Runtime`]: submitting iterations and receiving their results.

mod assemble;
mod builder;
mod epochs;
mod live;
mod pacing;
mod rehearsal;
mod streams;
mod target;
mod until;

use std::{ffi::c_void, fmt, sync::atomic::Ordering::Relaxed};

pub use self::{
    builder::RuntimeBuilder,
    live::Submitted,
    pacing::{Latencies, Latency},
    rehearsal::Rehearsal,
    target::Target,
    until::{Until, UntilResults},
};
use crate::{
    Error, ErrorKind, Plan, Result, State,
    cuda::StreamRef,
    program::Memory,
    runtime::{
        engine::{FULL, Ring},
        executor::{Executor, Trace},
        io::{Inputs, Outputs, Scope, Tensor},
        memory::{Block, Consumer, Region},
    },
};

/// Runs a [`Plan`], on CUDA or on the CPU.
///
/// ```
/// use streamplan::{CompileOptions, Graph, Inputs, Runtime};
///
/// let graph = Graph::parse(r#"(
///     name: "square",
///     inputs: [(name: "x", dtype: F32, shape: [3], device: Gpu)],
///     nodes: [(name: "y", op: "mul", backend: Gpu, inputs: ["x", "x"])],
///     outputs: ["y"],
/// )"#)?;
/// let mut runtime = Runtime::builder(&graph.compile(&CompileOptions::new())?).build()?;
/// let outputs = runtime.run(Inputs::new().host("x", &[3], &[1.0f32, 2.0, 3.0]))?;
/// assert_eq!(outputs.get("y")?.to_vec::<f32>()?, [1.0, 4.0, 9.0]);
/// # Ok::<(), streamplan::Error>(())
/// ```
///
/// Dropping it starts no further step, waits for those under way, and frees its memory. Results
/// that the caller holds stay valid. Dropped inside one of its own steps, it cannot wait, and is
/// freed on another thread once they have ended. If a handle or another runtime has its [`State`],
/// the iterations that it has started are finished first.
pub struct Runtime {
    ring: Ring,
    backlog: usize,
    why_cpu: Option<Error>,
}

/// Why [`Runtime::submit`] did not start an iteration.
#[derive(Debug)]
#[non_exhaustive]
pub enum SubmitError {
    /// Every slot is taken. Call [`Runtime::receive`], and submit these inputs again.
    Full(Inputs),
    /// The inputs do not fit the plan, or the runtime has stopped.
    Failed(Error),
}

impl fmt::Display for SubmitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str(FULL),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for SubmitError {}

impl From<SubmitError> for Error {
    fn from(error: SubmitError) -> Self {
        match error {
            SubmitError::Full(_) => Self::new(ErrorKind::Limit, FULL),
            SubmitError::Failed(error) => error,
        }
    }
}

/// A runtime's counts since it was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Allocations of arenas, constants, states, copies of weights, inputs and outputs.
    pub allocations: u64,
    /// Bytes allocated now, of every kind of memory, results that the caller holds included.
    pub allocated_bytes: u64,
    /// Those of them that wait to be used again; see [`Runtime::trim`].
    pub spare_bytes: u64,
    /// Launches of CUDA graphs.
    pub graph_launches: u64,
    /// Broken pictures that were skipped.
    pub skipped_pictures: u64,
}

impl Runtime {
    /// Starts choosing how to run `plan`.
    pub fn builder(plan: &Plan) -> RuntimeBuilder {
        RuntimeBuilder::new(plan)
    }

    fn executor(&self) -> &Executor {
        self.ring.executor()
    }

    /// Runs one iteration and waits for it.
    pub fn run(&mut self, inputs: Inputs) -> Result<Outputs> {
        self.ring.run(&inputs, None)
    }

    /// Starts an iteration and returns its number. It never waits for a free slot.
    pub fn submit(&mut self, inputs: Inputs) -> Result<u64, SubmitError> {
        self.ring.free_cancelled_slots();
        if self.ring.is_full() {
            return Err(SubmitError::Full(inputs));
        }
        self.ring.submit(&inputs).map_err(SubmitError::Failed)
    }

    /// Waits for the oldest submitted iteration, or returns `None` if there is none.
    pub fn receive(&mut self) -> Option<Result<Outputs>> {
        self.ring.receive()
    }

    /// Runs an iteration for each of `inputs`, as many at once as fit, and yields the results in
    /// order, after those of iterations that were submitted before.
    pub fn pipeline(
        &mut self,
        inputs: impl IntoIterator<Item = Inputs>,
    ) -> impl Iterator<Item = Result<Outputs>> {
        let (mut inputs, mut refusal) = (inputs.into_iter().fuse(), None);
        std::iter::from_fn(move || {
            self.ring.await_cancelled_slot();
            while refusal.is_none() && !self.ring.is_full() {
                let Some(inputs) = inputs.next() else { break };
                refusal = self.ring.submit(&inputs).err();
            }
            self.ring.receive().or_else(|| refusal.take().map(Err))
        })
    }

    /// Runs one iteration in the order of the caller's stream: its device work follows what is
    /// queued there now, and what is queued there next follows it. This returns once the work is
    /// issued, so a plan with no host step, copy or checked index never waits for the device, unless new shapes or
    /// addresses need a kernel that has yet to be loaded.
    ///
    /// # Safety
    /// `stream` is a `CUstream` of the runtime's context, other than the per-thread default
    /// stream, and is not being captured. It outlives the tensors that this iteration takes and
    /// makes.
    pub unsafe fn enqueue_raw(&mut self, stream: *mut c_void, inputs: Inputs) -> Result<Outputs> {
        // SAFETY: the caller's promise.
        let stream = unsafe { StreamRef::from_raw(stream) };
        self.enqueue(&Consumer { stream, _owner: None }, &inputs)
    }

    pub(crate) fn enqueue(&mut self, caller: &Consumer, inputs: &Inputs) -> Result<Outputs> {
        if self.context_raw().is_none() {
            return Err(Error::new(
                ErrorKind::Device,
                "a stream was given, and the runtime is on the CPU",
            ));
        }
        self.ring.run(inputs, Some(caller))
    }

    /// Copies a host tensor to the runtime's device once, for use in many iterations.
    pub fn upload<'scope>(
        &self,
        scope: &'scope Scope<'_>,
        tensor: &Tensor<'_>,
    ) -> Result<Tensor<'scope>> {
        let block = Block::new(
            self.executor().allocator.filled(Memory::Device, tensor.contents().host_bytes()?)?,
        );
        Ok(Tensor::owned(
            &scope.store,
            Region::whole(block, tensor.dtype(), tensor.shape().to_vec()),
        ))
    }

    /// Its states: to read, set, reset or save them, or to [share](RuntimeBuilder::state) them.
    pub fn state(&self) -> State {
        self.executor().guard.state.clone()
    }

    /// Where it runs: never [`Target::Auto`].
    pub fn target(&self) -> Target {
        self.executor().allocator.gpu.as_ref().map_or(Target::Cpu, |gpu| Target::Cuda(gpu.ordinal))
    }

    /// Where it runs, in words, and why if [`Target::Auto`] found no GPU.
    pub fn describe_target(&self) -> String {
        let threads = self.executor().pool.threads();
        let plural = if threads == 1 { "" } else { "s" };
        match (&self.executor().allocator.gpu, &self.why_cpu) {
            (Some(gpu), _) => format!("{} ({})", self.target(), gpu.name),
            (None, Some(why)) => format!("the CPU with {threads} thread{plural} ({why})"),
            (None, None) => format!("the CPU with {threads} thread{plural}"),
        }
    }

    /// Its `CUcontext`, if it runs on a GPU.
    pub fn context_raw(&self) -> Option<*mut c_void> {
        self.executor().allocator.gpu.as_ref().map(|gpu| gpu.context.raw())
    }

    /// Its counts so far.
    pub fn stats(&self) -> Stats {
        let executor = self.executor();
        Stats {
            allocations: executor.allocator.counters.allocations.load(Relaxed),
            allocated_bytes: executor.allocator.counters.bytes.load(Relaxed),
            spare_bytes: executor.ports.spare_bytes(),
            graph_launches: executor.graph_launches.load(Relaxed),
            skipped_pictures: executor.source.as_ref().map_or(0, |source| source.skipped()),
        }
    }

    /// Gives back the memory of freed results, which is otherwise kept for later iterations.
    pub fn trim(&self) {
        self.executor().ports.trim();
    }

    /// The times measured so far, if [`RuntimeBuilder::trace`] was set.
    pub fn trace(&self) -> Option<Trace> {
        self.executor().recorder.as_ref().map(|recorder| recorder.trace())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a runtime for `{}` on {}",
            self.executor().program().name,
            self.describe_target()
        )
    }
}
