//! Gives every step the priority that it must have, from those that nodes state.
//!
//! Whatever an urgent step waits for is as urgent, or the priority would be of no use. Whatever
//! waits for background work is background too, or it would make that work ordinary again.
//!
//! ```text
//!            ┌─► track (1) ─► download: 1
//! upload: 1 ─┤
//!            └─► shrink: -1 ─► detect (-1) ─► draw: -1        stated in brackets
//! ```

use crate::{
    ops,
    program::{Program, Step},
};

/// Afterwards no step has a higher priority than one that it depends on.
pub(super) fn spread(program: &mut Program) {
    if program.steps.iter().all(|step| step.priority.is_none()) {
        return;
    }
    let writers = program.writers();
    let parents = |step: &Step| -> Vec<usize> {
        let producers = step.inputs.iter().filter_map(|input| writers[input.index()]);
        producers.chain(step.after.iter().copied()).map(|parent| parent.index()).collect()
    };

    let mut inherited: Vec<i8> = Vec::with_capacity(program.steps.len());
    for step in &program.steps {
        let least = parents(step).into_iter().map(|parent| inherited[parent]).min().unwrap_or(0);
        // An urgent result stays so on its way to the caller.
        let is_copy = step.copy().is_some() || step.op() == ops::COPY;
        inherited.push(step.priority.unwrap_or(if is_copy { least } else { least.min(0) }));
    }

    let mut demanded: Vec<Option<i8>> = vec![None; program.steps.len()];
    for (index, step) in program.steps.iter_mut().enumerate().rev() {
        let own = step.priority.or(Some(inherited[index]).filter(|&priority| priority > 0));
        let priority = own.max(demanded[index]).unwrap_or(inherited[index]);
        step.priority = Some(priority).filter(|&priority| priority != 0);
        for parent in parents(step) {
            demanded[parent] = demanded[parent].max(Some(priority));
        }
    }
}
