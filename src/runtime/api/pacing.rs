//! A rehearsal that is fed at a steady rate, as by a camera, and the latencies that it has.

use std::time::{Duration, Instant};

use super::Rehearsal;
use crate::{Error, ErrorKind, Inputs, Result, runtime::engine::Ring};

/// What [`Rehearsal::feed`] measured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Latencies {
    /// For each of the graph's outputs, in order.
    pub outputs: Vec<Latency>,
    /// Until the whole iteration has finished.
    pub iteration: Latency,
    /// Iterations that never ran, since later ones came while they waited.
    pub dropped: u64,
}

/// The time from when an iteration is due until the caller could have a result.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Latency {
    /// Half of the iterations that ran took no longer.
    pub median: Duration,
    /// Nor did 99 in 100.
    pub p99: Duration,
}

impl Rehearsal {
    /// Submits iterations at `per_second`, by [`submit_latest`](crate::Runtime::submit_latest), and
    /// times each output of those that run.
    pub fn feed(&mut self, iterations: u64, per_second: f64) -> Result<Latencies> {
        let whole = Duration::try_from_secs_f64(iterations as f64 / per_second);
        let start = Instant::now();
        if iterations == 0
            || !per_second.is_finite()
            || whole.ok().and_then(|whole| start.checked_add(whole)).is_none()
        {
            let message = format!("cannot feed {iterations} iterations at {per_second} a second");
            return Err(Error::new(ErrorKind::Setting, message));
        }
        let runtime = &mut self.runtime;
        let outputs = runtime.executor().program().outputs.len();
        let mut watch = Watch { awaited: Vec::new(), times: vec![Vec::new(); outputs + 1] };
        let mut dropped = 0;
        for number in 0..iterations {
            let due = start + Duration::from_secs_f64(number as f64 / per_second);
            let left = due.saturating_duration_since(Instant::now());
            runtime.ring.wait_for(left, |ring| watch.look(ring).err()).map_or(Ok(()), Err)?;
            let submitted = runtime.submit_latest(Inputs::new())?;
            let iteration = submitted.iteration;
            watch.awaited.extend((0..=outputs).map(|output| Awaited { iteration, output, due }));
            watch.awaited.retain(|it| Some(it.iteration) != submitted.dropped);
            dropped += u64::from(submitted.dropped.is_some());
        }
        let finish = |ring: &mut Ring| match watch.look(ring) {
            Ok(()) if !watch.awaited.is_empty() => None,
            outcome => Some(outcome),
        };
        runtime.ring.wait_for(Duration::MAX, finish).transpose()?;
        let mut outputs: Vec<Latency> = watch.times.into_iter().map(Latency::of).collect();
        let iteration = outputs.pop().expect("the last is the whole iteration's");
        Ok(Latencies { outputs, iteration, dropped })
    }
}

struct Watch {
    awaited: Vec<Awaited>,
    /// For each output, and then for the whole iteration.
    times: Vec<Vec<Duration>>,
}

struct Awaited {
    iteration: u64,
    /// A position in [`Watch::times`].
    output: usize,
    due: Instant,
}

impl Watch {
    /// Notes the time of whatever has become ready.
    fn look(&mut self, ring: &mut Ring) -> Result<()> {
        while let Some(outputs) = ring.receive_timeout(Duration::ZERO) {
            let iteration = outputs?.iteration();
            for awaited in self.awaited.extract_if(.., |it| it.iteration == iteration) {
                self.times[awaited.output].push(awaited.due.elapsed());
            }
        }
        let whole = self.times.len() - 1;
        // An error comes again when its iteration is received.
        let is_ready = |it: &mut Awaited| {
            it.output < whole && ring.is_written(it.iteration, it.output).unwrap_or(false)
        };
        for awaited in self.awaited.extract_if(.., is_ready) {
            self.times[awaited.output].push(awaited.due.elapsed());
        }
        Ok(())
    }
}

impl Latency {
    /// The first iteration always runs, so there is a time.
    fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
        Self { median: at(50), p99: at(99) }
    }
}
