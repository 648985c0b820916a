//! What a step has to do with states, views and writes in place.

use super::Subject;
use crate::{
    inspect::words,
    program::{AliasKind, Place, Program, StepId, TensorId},
};

/// Where an alias lies, to follow its name.
pub(super) fn place(program: &Program, id: TensorId) -> Option<String> {
    let alias = program.alias(id)?;
    let of = words::visible(&program[alias.of].name);
    Some(match alias.kind {
        AliasKind::View(offset) => {
            format!("is a view of `{of}` from byte {offset}, and is never written")
        }
        AliasKind::Overwrites => format!("is written in place over `{of}`"),
        AliasKind::Replaces => format!("is written where the state `{of}` is kept"),
    })
}

/// The tensor that `user` reads, and that the subject then writes over.
pub(super) fn overwritten_input(subject: &Subject, user: StepId) -> Option<TensorId> {
    let program = subject.program;
    let overwrites = |old: TensorId, new: TensorId| {
        let (a, b) = (program.span(old), program.span(new));
        !program.is_view(new)
            && program.root(old) == program.root(new)
            && a.start.max(b.start) < a.end.min(b.end)
    };
    let is_overwritten =
        |&old: &TensorId| subject.step.outputs.iter().any(|&new| overwrites(old, new));
    program[user].inputs.iter().copied().find(is_overwritten)
}

/// Its waits for the iteration before, and the next iteration's waits for it.
pub(super) fn explain(subject: &Subject) -> Vec<String> {
    let program = subject.program;
    let reason = |other| {
        let state = subject.state_shared_with(other).map(|state| subject.tensor(state));
        state.map_or(String::new(), |state| format!(", since both use the state {state}"))
    };
    let mut sentences = Vec::new();
    for &earlier in &subject.step.waits_previous {
        let (name, reason) = (subject.located(earlier), reason(earlier));
        sentences.push(format!("It waits for {name} in the iteration before{reason}."));
    }
    for later in program.step_ids().filter(|&id| program[id].waits_previous.contains(&subject.id)) {
        let (name, reason) = (subject.name(later), reason(later));
        sentences.push(format!("In the next iteration, {name} waits for it{reason}."));
    }
    sentences
}

impl Subject<'_> {
    pub(in crate::inspect) fn state_shared_with(&self, other: StepId) -> Option<TensorId> {
        let program = self.program;
        let states = |step: StepId| {
            let roots = program[step].tensors().map(|id| program.root(id));
            roots.filter(|&root| matches!(program[root].place, Place::State { .. }))
        };
        states(self.id).find(|&state| states(other).any(|it| it == state))
    }
}
