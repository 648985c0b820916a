//! The order between steps that a placement relies on.

use crate::{
    compile::schedule::sweep::{StepStart, Sweep},
    program::StepId,
};

#[derive(Clone, Copy)]
pub(super) struct HappensBefore<'a> {
    pub sweep: &'a Sweep<'a>,
    /// Steps with at least this many between them count as ordered too. Capping memory then adds
    /// the edges that make it so.
    pub window: usize,
}

impl HappensBefore<'_> {
    /// Whether `step` is sure to have finished by `now`.
    pub fn is_done(&self, step: StepId, now: &StepStart) -> bool {
        step.index().saturating_add(self.window) < now.step.index() || now.follows(step)
    }
}
