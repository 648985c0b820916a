//! Whatever is read of a skipped step's outputs can be written without it.

use super::damaged;
use crate::{
    Result,
    program::{Program, rules},
};

/// The steps are known to be in order.
pub(super) fn prove(program: &Program) -> Result<()> {
    if program.steps.iter().all(|step| step.when().is_none()) {
        return Ok(());
    }
    let is_seen = program.seen_when_skipped();
    for step in program.steps.iter().filter(|step| step.when().is_some()) {
        for &output in step.outputs.iter().filter(|output| is_seen[output.index()]) {
            rules::written_when_skipped(&program[output]).map_err(|fault| {
                damaged(format_args!("step `{}`: {}", step.name, fault.message))
            })?;
        }
    }
    Ok(())
}
