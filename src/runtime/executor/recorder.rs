//! Times steps while a runtime traces: by the clock on the host, by events on the device.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    slot::Slot,
    trace::{Span, Trace, Track},
};
use crate::{
    Plan, Result,
    cuda::{Event, EventKind, StreamRef, nvtx},
    program::{Program, StepId},
    runtime::{lower::SlotId, memory::Gpu},
};

pub(crate) struct Recorder {
    origin: Instant,
    trace: Mutex<Trace>,
    device: Option<DeviceClock>,
}

struct DeviceClock {
    /// An event, and when it finished. Elapsed times are `f32`, so it is renewed now and then.
    anchor: Mutex<(Event, Duration)>,
    /// For each slot and device step.
    events: Vec<Vec<Option<StepEvents>>>,
}

struct StepEvents {
    start: Event,
    end: Event,
    /// They are not for a step that is skipped.
    are_recorded: AtomicBool,
}

const ANCHOR_LIFE: Duration = Duration::from_secs(1);

fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

impl Recorder {
    pub fn new(plan: &Plan, slots: usize, gpu: Option<&Gpu>) -> Result<Self> {
        let origin = Instant::now();
        let clock = |gpu: &Gpu| -> Result<DeviceClock> {
            let event = || Event::new(&gpu.context, EventKind::Timing);
            let pair =
                |_| Ok(StepEvents { start: event()?, end: event()?, are_recorded: false.into() });
            let slot = |_| {
                plan.program().steps.iter().map(|step| step.stream.map(pair).transpose()).collect()
            };
            let events = (0..slots).map(slot).collect::<Result<_>>()?;
            let mut anchor = (event()?, Duration::ZERO);
            renew(&mut anchor, gpu, origin)?;
            Ok(DeviceClock { anchor: Mutex::new(anchor), events })
        };
        Ok(Self {
            origin,
            trace: Mutex::new(Trace::new(plan)),
            device: gpu.map(clock).transpose()?,
        })
    }

    pub fn trace(&self) -> Trace {
        self.trace.lock().clone()
    }

    pub fn time_on_host(
        &self,
        program: &Program,
        slot: &Slot,
        step: StepId,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (outcome, start, end) = nvtx::range(&program[step].name, || {
            let start = self.origin.elapsed();
            (run(), start, self.origin.elapsed())
        });
        let mut trace = self.trace.lock();
        let track = trace.track_of_this_thread();
        let (iteration, start_us, duration_us) =
            (slot.iteration.load(Relaxed), micros(start), micros(end - start));
        Trace::add(trace, Span { step, iteration, track, start_us, duration_us });
        outcome
    }

    fn events(&self, slot: SlotId, step: StepId) -> Option<&StepEvents> {
        self.device.as_ref()?.events[slot.0][step.index()].as_ref()
    }

    pub fn time_on_device(
        &self,
        program: &Program,
        slot: SlotId,
        step: StepId,
        stream: StreamRef,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(events) = self.events(slot, step) else { return launch() };
        stream.record(&events.start)?;
        nvtx::range(&program[step].name, launch)?;
        events.are_recorded.store(true, Relaxed);
        stream.record(&events.end)
    }

    /// After a failed iteration, whose times are not wanted.
    pub fn discard(&self, slot: SlotId) {
        for events in self.device.iter().flat_map(|device| &device.events[slot.0]).flatten() {
            events.are_recorded.store(false, Relaxed);
        }
    }

    /// Reads the device's times of an iteration that has finished without failing.
    pub fn collect(
        &self,
        program: &Program,
        gpu: &Gpu,
        slot: SlotId,
        iteration: u64,
    ) -> Result<()> {
        let Some(device) = &self.device else { return Ok(()) };
        let _bound = gpu.context.bind()?;
        let mut anchor = device.anchor.lock();
        for (index, planned) in program.steps.iter().enumerate() {
            let step = StepId::new(index);
            let events = self.events(slot, step).filter(|it| it.are_recorded.swap(false, Relaxed));
            let (Some(StepEvents { start, end, .. }), Some(stream)) = (events, planned.stream)
            else {
                continue;
            };
            let start_us = micros(anchor.1) + start.micros_since(&anchor.0)?;
            let (track, duration_us) = (Track::Stream(stream), end.micros_since(start)?);
            Trace::add(self.trace.lock(), Span { step, iteration, track, start_us, duration_us });
        }
        if self.origin.elapsed() > anchor.1 + ANCHOR_LIFE {
            renew(&mut anchor, gpu, self.origin)?;
        }
        Ok(())
    }
}

fn renew(anchor: &mut (Event, Duration), gpu: &Gpu, origin: Instant) -> Result<()> {
    gpu.transfers.record(&anchor.0)?;
    anchor.0.synchronize()?;
    anchor.1 = origin.elapsed();
    Ok(())
}
