//! Choosing how a plan runs, and putting the runtime together.

use std::{ffi::c_void, sync::Arc};

use parking_lot::Mutex;

use super::{
    Runtime,
    gpu::{Gpu, Target},
    lower::{self, Grain, HostWait, StepTraits},
    machine::Machine,
    memory::Allocator,
    operators::{DeviceOperator, DeviceStep, HostOperator, HostStep, Node},
    ports::Ports,
    recorder::Recorder,
    routine::{DeviceFn, HostFn, Registry, Routine},
    slot::{Layout, Slot},
    stand_in::{StandIns, Timing},
};
use crate::{
    BoxError, Error, ErrorKind, ImageFolder, Plan, Pool, Result,
    cuda::{self, Context, Event, EventKind, KeepAlive, Stream},
    limits,
    program::Program,
    source::Source,
};

/// Options for a [`Runtime`], and the operators that its plan needs.
#[must_use]
pub struct RuntimeBuilder {
    plan: Plan,
    target: Target,
    local_rank: usize,
    context: Option<Arc<Context>>,
    in_flight: Option<usize>,
    seed: u64,
    pool: Option<Pool>,
    sources: Vec<(String, ImageFolder)>,
    replay: bool,
    trace: bool,
    registry: Registry,
}

impl RuntimeBuilder {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            plan: plan.clone(),
            target: Target::Auto,
            local_rank: 0,
            context: None,
            in_flight: None,
            seed: 0,
            pool: None,
            sources: Vec::new(),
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

    /// The seed of shuffling and of every random operator. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The pool for host work, instead of [`Pool::shared`].
    pub fn pool(self, pool: Pool) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// The folder that the plan's source of this name reads.
    pub fn source(mut self, name: &str, folder: ImageFolder) -> Self {
        self.sources.push((name.to_owned(), folder));
        self
    }

    /// Whether stretches of device steps are replayed as CUDA graphs, as they are by default.
    pub fn replay(self, replay: bool) -> Self {
        Self { replay, ..self }
    }

    /// Whether to time each step, for [`Runtime::trace`]. Tracing turns replay off.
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
    /// other memory of the runtime's than the step's buffers.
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

    /// Binds every operator and allocates the arenas. The error lists all that is unbound.
    pub fn build(self) -> Result<Runtime> {
        self.assemble(None)
    }

    pub(super) fn assemble(self, rehearsal: Option<Timing>) -> Result<Runtime> {
        let program = self.plan.program();
        let (gpu, why_cpu) = self.open_gpu()?;
        let depth = self.in_flight.unwrap_or(if gpu.is_some() { 3 } else { 2 });
        if !(1..=limits::IN_FLIGHT).contains(&depth) {
            let message =
                format!("from 1 to {} iterations can be in flight, not {depth}", limits::IN_FLIGHT);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let pool = self.pool.clone().map_or_else(Pool::shared, Ok)?;
        let allocator = Allocator { gpu, ..Allocator::default() };
        let gpu = allocator.gpu.as_deref();
        let bound = gpu.map(|gpu| gpu.context.bind()).transpose()?;
        let streams = gpu.map_or(Ok(Vec::new()), |gpu| open_streams(gpu, program))?;
        let routines = match rehearsal {
            Some(_) => program.steps.iter().map(|_| Routine::StandIn).collect(),
            None => self.registry.bind(program, gpu, &streams)?,
        };
        let (ports, source) = match rehearsal {
            Some(_) => (Ports::default(), None),
            None => {
                let source = open_source(program, &routines, &self.sources, self.seed)?;
                (Ports::new(program, &allocator, source.is_some())?, source)
            }
        };

        let cost_scale = rehearsal.map_or(1.0, |timing| timing.cost_scale);
        let traits = (routines.iter().zip(&program.steps)).map(|(routine, step)| {
            let traits = routine.traits(step, gpu.is_some() && step.stream.is_some(), cost_scale);
            StepTraits { replayable: traits.replayable && self.replay && !self.trace, ..traits }
        });
        let traits: Vec<StepTraits> = traits.collect();
        let host_us = traits.iter().filter(|step| !step.on_device).map(|step| step.cost_us).sum();
        let hand_over = pool.worth_handing_over(host_us);
        let in_steps = gpu.is_some()
            || (pool.step_threads() > 1 && worth_sharing(&pool, host_us, traits.len()));
        let grain = if in_steps { Grain::Steps } else { Grain::Whole };
        let host_wait = if hand_over { HostWait::Sleep } else { HostWait::Spin };
        let lowered = lower::lower(program, &traits, lower::Options { depth, grain, host_wait })?;

        let mut layout = Layout::new(program, &ports);
        match gpu {
            Some(gpu) => pool.use_gpu(gpu.uuid),
            None => layout.share_copies(program),
        }
        let slot = |_| {
            Slot::new(program, rehearsal.is_none().then_some(&layout), &ports, &lowered, &allocator)
        };
        let slots = (0..lowered.slots.count).map(slot).collect::<Result<Vec<_>>>()?;
        let stand_ins = rehearsal
            .map(|timing| StandIns::new(program, &slots, &allocator, timing))
            .transpose()?;
        let recorder = self.trace.then(|| Recorder::new(&self.plan, depth, gpu)).transpose()?;
        let issuing =
            Mutex::new(gpu.map(|gpu| Event::new(&gpu.context, EventKind::Order)).transpose()?);
        drop(bound);
        let machine = Machine {
            replay_records: lowered.tasks.iter().map(|_| Default::default()).collect(),
            graph_launches: 0.into(),

            poison: Default::default(),
            ports: Arc::new(ports),
            plan: self.plan,
            seed: self.seed,
            slots,
            routines,
            stand_ins,
            recorder,
            streams,
            issuing,
            lowered,
            layout,
            source,
            pool,
            allocator,
        };
        Runtime::start(machine, hand_over, why_cpu)
    }

    /// The GPU, or else why [`Target::Auto`] found none.
    fn open_gpu(&self) -> Result<(Option<Arc<Gpu>>, Option<Error>)> {
        let context = match (&self.context, self.target) {
            (Some(context), _) => context.clone(),
            (None, Target::Cpu) => return Ok((None, None)),
            (None, Target::Cuda(ordinal)) => Context::primary(ordinal)?,
            (None, Target::Auto) => match cuda::device_count() {
                Ok(count) => Context::primary(self.local_rank % count)?,
                Err(absent) => return Ok((None, Some(absent))),
            },
        };
        Ok((Some(Gpu::new(context)?), None))
    }
}

/// Two threads save at most half of an iteration, and passing a step between them takes about
/// a third of a microsecond.
fn worth_sharing(pool: &Pool, host_us: f64, steps: usize) -> bool {
    pool.worth_handing_over((host_us / 2.0 - 0.3 * steps as f64).max(0.0))
}

fn open_streams(gpu: &Gpu, program: &Program) -> Result<Vec<Stream>> {
    if program.streams as usize > limits::STREAMS {
        let (streams, limit) = (program.streams, limits::STREAMS);
        let message = format!(
            "the plan has {streams} streams, and at most {limit} can run: compile it with `--max-streams`"
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    (0..program.streams).map(|_| Stream::new(&gpu.context)).collect()
}

fn open_source(
    program: &Program,
    routines: &[Routine],
    folders: &[(String, ImageFolder)],
    seed: u64,
) -> Result<Option<Source>> {
    let source = program.steps.iter().zip(routines).find_map(|(step, routine)| match routine {
        Routine::Builtin(op, _) => Some((step.name.as_str(), op.source()?)),
        _ => None,
    });
    let unbound = |message| Err(Error::new(ErrorKind::Unbound, message));
    let stray = folders.iter().find(|(given, _)| source.is_none_or(|(name, _)| name != given));
    match (source, stray, folders.last()) {
        (Some((name, _)), Some((given, _)), _) => {
            unbound(format!("the plan's source is `{name}`, not `{given}`"))
        }
        (None, Some((given, _)), _) => {
            unbound(format!("a folder is given for `{given}`, and the plan has no source"))
        }
        (Some((name, _)), None, None) => {
            unbound(format!("no folder is given for the source `{name}`"))
        }
        (Some((_, spec)), None, Some((_, folder))) => Source::open(folder, spec, seed).map(Some),
        (None, None, _) => Ok(None),
    }
}
