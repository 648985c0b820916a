//! Running a plan before its operators exist.

use super::{Runtime, builder::RuntimeBuilder};
use crate::{
    Error, ErrorKind, Result,
    plan::model,
    runtime::{executor::Timing, io::Inputs},
};

/// A plan on the real runtime with a stand-in for each step. A stand-in takes its step's time,
/// checks the stamps on its inputs and stamps its outputs, so a race fails the run.
#[derive(Debug)]
pub struct Rehearsal {
    pub(super) runtime: Runtime,
    cost_scale: f64,
}

impl RuntimeBuilder {
    /// Builds a rehearsal in which each step takes `cost_us` x `cost_scale`. With a `jitter` seed,
    /// each time is also multiplied by a random factor from 0 to 2, to shake out races.
    pub fn rehearsal(self, cost_scale: f64, jitter: Option<u64>) -> Result<Rehearsal> {
        if !(cost_scale.is_finite() && cost_scale >= 0.0) {
            let message =
                format!("the cost scale must be a finite number from 0 up, not {cost_scale}");
            return Err(Error::new(ErrorKind::Setting, message));
        }
        Ok(Rehearsal { runtime: self.assemble(Some(Timing { cost_scale, jitter }))?, cost_scale })
    }
}

impl Rehearsal {
    /// Runs this many iterations, as many at once as are allowed in flight.
    pub fn run(&mut self, iterations: u64) -> Result<()> {
        let runtime = &mut self.runtime;
        if runtime.executor().slots.len() == 1 {
            for _ in 0..iterations {
                runtime.run(Inputs::new())?;
            }
        } else {
            for outputs in runtime.pipeline((0..iterations).map(|_| Inputs::new())) {
                outputs?;
            }
        }
        Ok(())
    }

    /// The modelled microseconds of one iteration alone, at the scaled costs: on a GPU the plan's
    /// own model, and on the CPU the lower bound for the pool's threads.
    pub fn modelled_us(&self) -> f64 {
        let executor = self.runtime.executor();
        let mut program = executor.program().clone();
        for step in &mut program.steps {
            step.cost_us *= self.cost_scale;
        }
        if executor.allocator.gpu.is_some() {
            return model::timeline(&program).makespan;
        }
        let work: f64 = program.steps.iter().map(|step| step.cost_us).sum();
        model::critical_path(&program).time.max(work / executor.pool.step_threads() as f64)
    }

    /// The runtime underneath, for its target, counts and trace.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }
}
