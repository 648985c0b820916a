//! Choosing how a plan runs.

use std::{ffi::c_void, fmt, sync::Arc};

use parking_lot::Mutex;

use super::target::Target;
use crate::{
    BoxError, ImageFolder, Plan, Pool, Result, State, Weights,
    cuda::{Context, KeepAlive},
    runtime::operators::{
        DeviceFn, DeviceOperator, DeviceStep, HostFn, HostOperator, HostStep, Node, Registry,
        Routine,
    },
};

/// Options for a [`Runtime`](super::Runtime), and the operators that its plan needs.
#[must_use]
pub struct RuntimeBuilder {
    pub(super) plan: Plan,
    pub(super) target: Target,
    pub(super) local_rank: usize,
    pub(super) context: Option<Arc<Context>>,
    pub(super) in_flight: Option<usize>,
    pub(super) backlog: usize,
    pub(super) seed: Option<u64>,
    pub(super) pool: Option<Pool>,
    pub(super) sources: Vec<(String, ImageFolder)>,
    pub(super) weights: Weights,
    pub(super) state: Option<State>,
    pub(super) replay: bool,
    pub(super) trace: bool,
    pub(super) registry: Registry,
}

impl RuntimeBuilder {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            plan: plan.clone(),
            target: Target::Auto,
            local_rank: 0,
            context: None,
            in_flight: None,
            backlog: 1,
            seed: None,
            pool: None,
            sources: Vec::new(),
            weights: Weights::new(),
            state: None,
            replay: true,
            trace: false,
            registry: Registry::default(),
        }
    }

    /// Where to run. The default is [`Target::Auto`].
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Has [`Target::Auto`] take this GPU, counting round, as each process of a launcher should.
    pub fn local_rank(self, local_rank: usize) -> Self {
        Self { local_rank, ..self }
    }

    /// Runs in the caller's CUDA context, whatever the target. The context is left as it is.
    ///
    /// # Safety
    /// `context` is a `CUcontext` that outlives the runtime and every tensor that it makes.
    pub unsafe fn context_raw(self, context: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        unsafe { self.context_owned_by(context, None) }
    }

    /// # Safety
    /// As for [`Self::context_raw`], which `owner` may see to.
    pub(crate) unsafe fn context_owned_by(self, context: *mut c_void, owner: KeepAlive) -> Self {
        // SAFETY: the caller's promise.
        Self { context: Some(unsafe { Context::borrowed(context, owner) }), ..self }
    }

    /// How many iterations may be under way, each with its own arenas: by default 3 on a GPU and
    /// 2 on the CPU.
    pub fn in_flight(self, iterations: usize) -> Self {
        Self { in_flight: Some(iterations), ..self }
    }

    /// How many iterations [`Runtime::submit_latest`](super::Runtime::submit_latest) lets wait for
    /// a slot: from 0, which drops the new one, to 64. The default is 1.
    pub fn backlog(self, iterations: usize) -> Self {
        Self { backlog: iterations, ..self }
    }

    /// The seed of shuffling and of every random operator. The default is that of the checkpoint
    /// that the source [resumes](ImageFolder::resume) from, or else 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The pool for host work, instead of [`Pool::shared`].
    pub fn pool(self, pool: Pool) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// The pictures that the plan's source of this name reads.
    pub fn source(mut self, name: &str, folder: ImageFolder) -> Self {
        self.sources.push((name.to_owned(), folder));
        self
    }

    /// The tensors among which the plan's weights are found, and checked, when it is built.
    pub fn weights(self, weights: &Weights) -> Self {
        Self { weights: weights.clone(), ..self }
    }

    /// Shares another runtime's [`state`](super::Runtime::state): each state of this plan that has
    /// a name from there is the same tensor. Iterations use it in the order in which they start.
    pub fn state(self, state: &State) -> Self {
        Self { state: Some(state.clone()), ..self }
    }

    /// Whether stretches of device steps are replayed as CUDA graphs, as they are by default.
    pub fn replay(self, replay: bool) -> Self {
        Self { replay, ..self }
    }

    /// Whether to time each step, for [`Runtime::trace`](super::Runtime::trace). Tracing turns
    /// replay off.
    pub fn trace(self, trace: bool) -> Self {
        Self { trace, ..self }
    }

    /// Binds `op` to a function. It may run for several nodes and iterations at once. On the CPU
    /// it serves `Gpu` and `Mixed` nodes too.
    pub fn host_fn(
        mut self,
        op: &str,
        function: impl Fn(&HostStep<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let function: HostFn = Arc::new(function);
        self.registry
            .host
            .insert(op.to_owned(), Box::new(move |_| Ok(Routine::HostFn(function.clone()))));
        self
    }

    /// Binds `op` to an operator with state, which `make` creates for each of its nodes.
    pub fn host_operator<O: HostOperator>(
        mut self,
        op: &str,
        mut make: impl FnMut(&Node<'_>) -> Result<O, BoxError> + 'static,
    ) -> Self {
        let factory =
            move |node: &Node| Ok(Routine::HostOperator(Mutex::new(Box::new(make(node)?))));
        self.registry.host.insert(op.to_owned(), Box::new(factory));
        self
    }

    /// Binds `op` to a function that queues device work. That work may be captured, and replayed
    /// without calling it, so it must depend on the step's buffers and shapes alone. Give
    /// kernels addresses, not `CudaSlice`s, whose event tracking spoils a capture.
    ///
    /// # Safety
    /// All the work goes on the step's stream, writes only its outputs and scratch, and reads no
    /// other memory of the runtime's than the step's buffers and its `dim_address`es.
    pub unsafe fn device_fn(
        mut self,
        op: &str,
        function: impl Fn(&DeviceStep<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let function: DeviceFn = Arc::new(function);
        self.registry
            .device
            .insert(op.to_owned(), Box::new(move |_| Ok(Routine::DeviceFn(function.clone()))));
        self
    }

    /// Binds `op` to a device operator with state, which `make` creates for each of its nodes,
    /// with the context current.
    ///
    /// # Safety
    /// As for [`Self::device_fn`].
    pub unsafe fn device_operator<O: DeviceOperator>(
        mut self,
        op: &str,
        mut make: impl FnMut(&Node<'_>) -> Result<O, BoxError> + 'static,
    ) -> Self {
        let factory =
            move |node: &Node| Ok(Routine::DeviceOperator(Mutex::new(Box::new(make(node)?))));
        self.registry.device.insert(op.to_owned(), Box::new(factory));
        self
    }

    /// Lets the kernels inside the plan run. The checker cannot see into them.
    ///
    /// # Safety
    /// Each kernel, launched by its rule, writes only its outputs and scratch, and reads only its
    /// own buffers.
    pub unsafe fn trust_kernels(mut self) -> Self {
        self.registry.trust_kernels = true;
        self
    }
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuntimeBuilder")
            .field("plan", &self.plan.name())
            .field("target", &self.target)
            .field("in_flight", &self.in_flight)
            .field("seed", &self.seed)
            .field("replay", &self.replay)
            .field("trace", &self.trace)
            .finish_non_exhaustive()
    }
}
