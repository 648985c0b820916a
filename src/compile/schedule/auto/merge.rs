//! Makes one wait do the work of several.
//!
//! A step that must wait for another stream can as well wait for the latest step that has, in the
//! model, finished there. That delays nothing, and may spare later steps their own waits. A second
//! pass moves each wait back to the earliest step that still serves all who rely on it.
//!
//! Say `x` and then `y` run on one stream, and read `a` and then `b` from another. If `b` ends
//! before `x` starts, `x` waits for `b`, and `y` needs no wait.

use super::draft::{ClockTable, Draft, Problem, Simulation, absorb};
use crate::{
    compile::schedule::dag::{Edge, PerStep},
    plan::model::WAIT_US,
    program::StepId,
};

/// Waits that order the draft, which must be sorted by start.
pub(super) fn waits(problem: &Problem, draft: &Draft, simulated: &Simulation) -> Vec<Edge> {
    let mut merger = Merger {
        problem,
        draft,
        simulated,
        sequences: draft.sequences(problem),
        previous: PerStep::filled(None, problem.dag.len()),
        known: ClockTable::new(problem),
    };
    for pair in merger.sequences.iter().flat_map(|sequence| sequence.windows(2)) {
        merger.previous[pair[1]] = Some(pair[0]);
    }
    let eager = merger.wait_for_latest();
    merger.relax(eager)
}

struct Merger<'a> {
    problem: &'a Problem<'a>,
    draft: &'a Draft,
    simulated: &'a Simulation,
    sequences: Vec<Vec<StepId>>,
    previous: PerStep<Option<StepId>>,
    /// What is sure to have finished when each step has, under the eager waits.
    known: ClockTable,
}

impl Merger<'_> {
    /// The steps whose knowledge `step` gets whatever is decided here. Waits of and for host steps
    /// stay as they are: host costs are too uncertain to build on.
    fn given(&self, step: StepId) -> impl Iterator<Item = StepId> {
        let on_device = &self.problem.dag.on_device;
        let parents = self.problem.dag.parents(step).iter().copied();
        let fixed = parents.filter(move |&parent| !(on_device[step] && on_device[parent]));
        self.previous[step].into_iter().chain(fixed)
    }

    /// Raises `needs`, the position that must be known finished on each stream, to the parents'.
    fn add_parents(&self, step: StepId, needs: &mut [u32]) {
        for &parent in self.problem.dag.parents(step) {
            if let Some(stream) = self.draft.streams[parent] {
                let need = &mut needs[stream.index()];
                *need = self.simulated.position[parent].max(*need);
            }
        }
    }

    fn wait_for_latest(&mut self) -> Vec<Edge> {
        let Simulation { start, finish, position, .. } = self.simulated;
        // For each stream, how many of its steps have finished in the model.
        let mut finished = vec![0; self.problem.streams];
        let mut known = vec![0; self.problem.streams];
        let mut needs = known.clone();
        let mut waits = Vec::new();
        for &step in &self.draft.order {
            known.fill(0);
            needs.fill(0);
            for other in self.given(step) {
                absorb(&mut known, self.known.row(other));
            }
            self.add_parents(step, &mut needs);
            while needs.iter().zip(&known).any(|(need, known)| need > known) {
                let is_over = |&other: &StepId| {
                    position[other] < position[step] && finish[other] + WAIT_US <= start[step]
                };
                let (mut best, mut best_gain) = (None, (0, 0));
                for (steps, count) in self.sequences.iter().zip(&mut finished) {
                    while steps.get(*count).is_some_and(is_over) {
                        *count += 1;
                    }
                    let Some(&latest) = steps[..*count].last() else { continue };
                    let gain = self.gain(latest, &known, &needs);
                    if gain.0 > 0 && gain >= best_gain {
                        (best, best_gain) = (Some(latest), gain);
                    }
                }
                let Some(best) = best else { break };
                absorb(&mut known, self.known.row(best));
                waits.push((best, step));
            }
            if let Some(stream) = self.draft.streams[step] {
                known[stream.index()] = position[step];
            }
            self.known.row_mut(step).copy_from_slice(&known);
        }
        waits
    }

    /// What a wait for `other` brings: how many needs it meets, then how far it advances `known`.
    fn gain(&self, other: StepId, known: &[u32], needs: &[u32]) -> (u32, u64) {
        let (mut met, mut advance) = (0, 0);
        for (stream, &theirs) in self.known.row(other).iter().enumerate() {
            met += u32::from(known[stream] < needs[stream] && needs[stream] <= theirs);
            advance += u64::from(theirs.saturating_sub(known[stream]));
        }
        (met, advance)
    }

    fn relax(&self, mut eager: Vec<Edge>) -> Vec<Edge> {
        let streams = &self.draft.streams;
        // What must be known when each step starts, for its own sake or that of later ones.
        let mut required = ClockTable::new(self.problem);
        let mut needs = vec![0; self.problem.streams];
        let mut share = needs.clone();
        let mut waits = Vec::new();
        for &step in self.draft.order.iter().rev() {
            needs.copy_from_slice(required.row(step));
            self.add_parents(step, &mut needs);
            if let Some(own) = streams[step] {
                needs[own.index()] = 0;
            }
            for other in self.given(step) {
                self.take_share(other, &mut needs, &mut share);
                absorb(required.row_mut(other), &share);
            }
            while let Some((latest, _)) = eager.pop_if(|&mut (_, waiter)| waiter == step) {
                self.take_share(latest, &mut needs, &mut share);
                let Some(stream) = streams[latest].filter(|_| share.iter().any(|&need| need > 0))
                else {
                    continue;
                };
                let sequence = &self.sequences[stream.index()];
                let falls_short =
                    |&other: &StepId| self.known.row(other).iter().zip(&share).any(|(k, s)| k < s);
                let earliest = sequence[sequence.partition_point(falls_short)];
                absorb(required.row_mut(earliest), &share);
                waits.push((earliest, step));
            }
        }
        waits
    }

    /// Moves the needs that `provider` meets into `share`.
    fn take_share(&self, provider: StepId, needs: &mut [u32], share: &mut [u32]) {
        for ((need, share), &known) in needs.iter_mut().zip(share).zip(self.known.row(provider)) {
            *share = if *need <= known { std::mem::take(need) } else { 0 };
        }
    }
}
