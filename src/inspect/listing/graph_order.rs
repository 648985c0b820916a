//! The order in which the graph had its nodes, which no choice of the scheduler changes.
//!
//! A plan holds its steps in issue order, but its tensors in the graph's. So a node stands where
//! its first output does. The rest, which are added copies and nodes without outputs, stand just
//! before the first step that needs them, or else at the end, by name.

use crate::{
    inspect::relations::Relations,
    program::{Program, StepId},
};

pub(super) fn steps(relations: &Relations) -> Vec<StepId> {
    let program = relations.program;
    let mut by_place: Vec<StepId> = program.step_ids().collect();
    by_place.sort_by_cached_key(|&id| place(program, id));
    let mut rank = vec![0; by_place.len()];
    for (position, id) in by_place.iter().enumerate() {
        rank[id.index()] = position;
    }

    let mut order = Vec::with_capacity(by_place.len());
    let mut is_opened = vec![false; by_place.len()];
    // A step comes off this stack twice: to add what it needs, and then to take its place.
    let mut pending: Vec<(StepId, bool)> = by_place.iter().rev().map(|&id| (id, false)).collect();
    while let Some((id, has_its_needs)) = pending.pop() {
        if has_its_needs {
            order.push(id);
        } else if !std::mem::replace(&mut is_opened[id.index()], true) {
            pending.push((id, true));
            let mut needs: Vec<StepId> = relations.dependencies(id).map(|it| it.on).collect();
            needs.sort_unstable_by_key(|need| rank[need.index()]);
            pending.extend(needs.into_iter().rev().map(|need| (need, false)));
        }
    }
    order
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place<'a> {
    OfOutput(usize),
    /// Runs of digits and of other letters, each number after its length, so that 9 is before 10.
    OfName(Vec<(usize, &'a [u8])>),
}

fn place(program: &Program, id: StepId) -> Place<'_> {
    let step = &program[id];
    if let Some(output) = step.outputs.first().filter(|_| step.copy().is_none()) {
        return Place::OfOutput(output.index());
    }
    let runs = step.name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    Place::OfName(
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run)).collect(),
    )
}
