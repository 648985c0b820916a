//! Puts a runtime together: opens the device, binds the steps, lowers the plan, and allocates.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Runtime, builder::RuntimeBuilder, streams, target::Target};
use crate::{
    Error, ErrorKind, ImageFolder, Pool, Result, State,
    cuda::{self, Context, Event, EventKind},
    limits,
    program::Program,
    runtime::{
        engine::Ring,
        executor::{Executor, Recorder, Slot, StandIns, StateGuard, TensorLocations, Timing},
        io::Ports,
        lower::{self, Grain, HostWait, StepTraits},
        memory::{Allocator, Gpu},
        operators::Routine,
    },
    source::Source,
};

impl RuntimeBuilder {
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
        if self.backlog > limits::IN_FLIGHT {
            let (most, backlog) = (limits::IN_FLIGHT, self.backlog);
            let message = format!("a backlog holds at most {most} iterations, not {backlog}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let pool = match &self.pool {
            Some(pool) => pool.clone(),
            None => Pool::shared()?,
        };
        let allocator = Allocator { gpu, ..Allocator::default() };
        let gpu = allocator.gpu.as_deref();
        let bound = gpu.map(|gpu| gpu.context.bind()).transpose()?;
        let streams = match gpu {
            Some(gpu) => streams::open(gpu, program)?,
            None => Vec::new(),
        };
        let routines = match rehearsal {
            Some(_) => program.steps.iter().map(|_| Routine::StandIn).collect(),
            None => self.registry.bind(program, gpu, &streams)?,
        };
        let (ports, source) = match rehearsal {
            Some(_) => (Ports::default(), None),
            None => {
                let source = open_source(program, &self.sources, self.seed)?;
                (Ports::new(program, &allocator, source.is_some())?, source)
            }
        };

        let (weights, guard) = match rehearsal {
            Some(_) => Default::default(),
            None => {
                let weights = self.weights.bind(program, &allocator)?;
                let state = State::new(program, &allocator, self.state.as_ref())?;
                (weights, StateGuard::new(program, state))
            }
        };
        let cost_scale = rehearsal.map_or(1.0, |timing| timing.cost_scale);
        let mut traits = Vec::with_capacity(routines.len());
        for (routine, step) in routines.iter().zip(&program.steps) {
            let mut own = routine.traits(step, gpu.is_some() && step.stream.is_some(), cost_scale);
            own.replayable &= self.replay && !self.trace;
            traits.push(own);
        }
        let host_us = host_us(&traits);
        let hand_over = pool.worth_handing_over(host_us);
        let has_priorities = program.steps.iter().any(|step| step.priority.is_some());
        let in_steps =
            gpu.is_some() || has_priorities || worth_sharing(&pool, host_us, traits.len());
        let grain = if in_steps { Grain::Steps } else { Grain::Whole };
        let host_wait = if hand_over { HostWait::Sleep } else { HostWait::Spin };
        let lowered = lower::lower(program, &traits, lower::Options { depth, grain, host_wait })?;

        let states = program.states().map(|(id, _)| id).zip(guard.state.addresses());
        let mut locations =
            TensorLocations::new(program, &ports, states.chain(weights.addresses.iter().copied()));
        match gpu {
            Some(gpu) => pool.use_gpu(gpu.uuid),
            None => locations.share_copies(program),
        }
        let mut slots = Vec::new();
        for _ in 0..lowered.slots.count {
            let locations = rehearsal.is_none().then_some(&locations);
            slots.push(Slot::new(program, locations, &ports, &lowered, &allocator)?);
        }
        let stand_ins = rehearsal
            .map(|timing| StandIns::new(program, &slots, &allocator, timing))
            .transpose()?;
        let recorder = self.trace.then(|| Recorder::new(&self.plan, depth, gpu)).transpose()?;
        let issuing =
            Mutex::new(gpu.map(|gpu| Event::new(&gpu.context, EventKind::Order)).transpose()?);
        let mut carried_events = Vec::new();
        if let Some(gpu) = gpu {
            for _ in 0..lowered.carried_events {
                // The first iteration follows no other, and waits for this record.
                let event = Event::new(&gpu.context, EventKind::Order)?;
                gpu.transfers.record(&event)?;
                carried_events.push(event);
            }
        }
        drop(bound);
        let executor = Executor {
            replay_records: lowered.tasks.iter().map(|_| Default::default()).collect(),
            graph_launches: 0.into(),
            poison: Default::default(),
            seen_when_skipped: program.seen_when_skipped(),
            ports: Arc::new(ports),
            plan: self.plan,
            seed: source.as_ref().map(Source::seed).or(self.seed).unwrap_or(0).into(),
            slots,
            routines,
            stand_ins,
            recorder,
            streams,
            carried_events,
            issuing,
            lowered,
            locations,
            guard,
            _weights: weights,
            source,
            pool,
            allocator,
        };
        Ok(Runtime { ring: Ring::new(executor, hand_over)?, backlog: self.backlog, why_cpu })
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

fn host_us(traits: &[StepTraits]) -> f64 {
    traits.iter().filter(|step| !step.on_device).map(|step| step.cost_us).sum()
}

/// Two threads save at most half of an iteration, and passing a step between them takes about
/// a third of a microsecond.
fn worth_sharing(pool: &Pool, host_us: f64, steps: usize) -> bool {
    let gain_us = (host_us / 2.0 - 0.3 * steps as f64).max(0.0);
    pool.step_threads() > 1 && pool.worth_handing_over(gain_us)
}

fn open_source(
    program: &Program,
    folders: &[(String, ImageFolder)],
    seed: Option<u64>,
) -> Result<Option<Source>> {
    let source =
        program.steps.iter().find_map(|step| Some((step.name.as_str(), step.builtin()?.source()?)));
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
