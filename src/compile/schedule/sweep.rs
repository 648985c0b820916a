//! Walks the steps in order, knowing at each which earlier ones are sure to have finished.
//!
//! Steps are split into chains, whose members never run together: each stream is one, and host
//! steps form others. A step's vector clock is the merge of those of its parents and of the step
//! before it on its stream. A parent that the clock already covers needs no wait:
//!
//! ```text
//! stream 0:  a ── b          `d` reads `a` and `b`. Parents are taken latest first: `b` needs a
//!             ╲    ╲         wait, and brings {stream 0: b} into the clock, which covers `a`.
//! stream 1:  c ──── d
//! ```

use std::{cell::OnceCell, cmp::Reverse};

use super::{
    clock::{Clock, Clocks},
    dag::{Dag, Lists, PerStep, Streams, previous_on_stream, stream_count},
};
use crate::program::StepId;

/// A chain is remembered for this many steps after the last edge that leaves it.
const RETENTION: usize = 4096;

/// What holds when a step starts.
pub(super) struct StepStart<'a> {
    pub step: StepId,
    clock: Clock,
    clocks: &'a Clocks,
    chains: &'a PerStep<u32>,
}

impl StepStart<'_> {
    /// Never wrongly true. It can be wrongly false only for a step long past, on a chain that ended.
    pub fn follows(&self, earlier: StepId) -> bool {
        self.clocks.get(self.clock, self.chain(earlier)) > earlier.0
    }

    pub fn chain(&self, step: StepId) -> usize {
        self.chains[step] as usize
    }
}

/// The order that a graph's edges and its streams give together.
pub(super) struct Sweep<'a> {
    pub dag: &'a Dag,
    pub streams: &'a Streams,
    /// Every pass finds the waits, and on a wide graph a pass is dear, so they are kept.
    waits: OnceCell<Lists<StepId>>,
}

impl<'a> Sweep<'a> {
    pub fn new(dag: &'a Dag, streams: &'a Streams) -> Self {
        debug_assert_eq!(dag.len(), streams.len());
        Self { dag, streams, waits: OnceCell::new() }
    }

    /// The parents of `step`, in order, that neither its stream nor its other parents imply.
    pub fn waits(&self, step: StepId) -> &[StepId] {
        self.waits.get_or_init(|| self.pass(|_| ())).get(step.index())
    }

    /// Visits each step, in order.
    pub fn run(&self, visit: impl FnMut(&StepStart)) {
        let waits = self.pass(visit);
        self.waits.get_or_init(|| waits);
    }

    fn pass(&self, mut visit: impl FnMut(&StepStart)) -> Lists<StepId> {
        let dag = self.dag;
        let previous = previous_on_stream(self.streams);
        // A clock is dropped after its last reader, so that memory follows the graph's frontier.
        let last_reader = last_readers(dag, &previous);
        let mut chains = chains(dag, self.streams);
        let ends = renumber(&mut chains, &last_reader);

        let mut clocks = Clocks::new();
        let mut at_finish = PerStep::filled(Clock::EMPTY, dag.len());
        let mut all_waits = Lists::new();
        let (mut parents, mut waits) = (Vec::new(), Vec::new());
        for step in dag.steps() {
            while let Some(end) = ends.get(clocks.forgotten)
                && end.index() + RETENTION < step.index()
            {
                clocks.forgotten += 1;
            }
            let mut clock = previous[step].map_or(Clock::EMPTY, |previous| at_finish[previous]);
            // Only a later parent can imply an earlier one.
            dag.parents(step).clone_into(&mut parents);
            parents.sort_unstable_by_key(|&parent| Reverse(parent));
            for &parent in &parents {
                debug_assert!(chains[parent] as usize >= clocks.forgotten, "waits must be exact");
                if clocks.get(clock, chains[parent] as usize) <= parent.0 {
                    waits.push(parent);
                    clock = clocks.merge(clock, at_finish[parent]);
                }
            }
            all_waits.push(waits.drain(..).rev());
            visit(&StepStart { step, clock, clocks: &clocks, chains: &chains });

            if last_reader[step] != step {
                at_finish[step] = clocks.set(clock, chains[step] as usize, step.0 + 1);
            }
            for &read in parents.iter().chain(&previous[step]) {
                if last_reader[read] == step {
                    at_finish[read] = Clock::EMPTY;
                }
            }
            clocks.collect_garbage(&mut at_finish);
        }
        log::debug!("swept {} chains, making {} nodes of clocks", ends.len(), clocks.made());
        all_waits
    }
}

/// For each step, the last that follows it directly; or itself, if none does.
fn last_readers(dag: &Dag, previous: &PerStep<Option<StepId>>) -> PerStep<StepId> {
    let mut last_reader: PerStep<StepId> = dag.steps().collect();
    for step in dag.steps() {
        for &earlier in dag.parents(step).iter().chain(&previous[step]) {
            last_reader[earlier] = step;
        }
    }
    last_reader
}

/// Each step's chain. A step without a stream continues the chain of such a parent where it can.
fn chains(dag: &Dag, streams: &Streams) -> PerStep<u32> {
    let mut count = stream_count(streams) as u32;
    let mut chains = PerStep::filled(0, dag.len());
    let mut open = PerStep::filled(false, dag.len());
    for step in dag.steps() {
        chains[step] = if let Some(stream) = streams[step] {
            stream.0
        } else if let Some(&parent) = dag.parents(step).iter().find(|&&parent| open[parent]) {
            open[parent] = false;
            chains[parent]
        } else {
            count += 1;
            count - 1
        };
        open[step] = streams[step].is_none() && !dag.children(step).is_empty();
    }
    chains
}

/// Renumbers chains so that a clock's entries lie close together, and returns the last reader of
/// each. Brief chains come first, by their ends, so that those which are over form a prefix.
/// Lasting ones keep their order, which tends to put a step's ancestors side by side.
fn renumber(chains: &mut [u32], last_reader: &[StepId]) -> Vec<StepId> {
    let count = chains.iter().max().map_or(0, |&last| last as usize + 1);
    let (mut starts, mut ends) = (vec![u32::MAX; count], vec![0; count]);
    for (step, &chain) in chains.iter().enumerate() {
        let chain = chain as usize;
        starts[chain] = starts[chain].min(step as u32);
        ends[chain] = ends[chain].max(last_reader[step].0);
    }
    // A stream below a pinned one may have no steps.
    let is_brief =
        |chain: usize| ends[chain].saturating_sub(starts[chain]) <= chains.len() as u32 / 8;
    let mut sorted: Vec<usize> = (0..count).collect();
    sorted.sort_by_key(|&chain| if is_brief(chain) { ends[chain] } else { u32::MAX });

    let mut numbers = vec![0; count];
    for (number, &chain) in sorted.iter().enumerate() {
        numbers[chain] = number as u32;
    }
    for chain in chains {
        *chain = numbers[*chain as usize];
    }
    sorted.into_iter().map(|chain| StepId(ends[chain])).collect()
}
