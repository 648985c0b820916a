//! Two ways to build a draft step by step, most urgent steps first.
//!
//! Both are list schedulers. A step's urgency is HEFT's upward rank: in `a → b` with costs 2 and 3,
//! it is 5 for `a` and 3 for `b`.

use std::{cmp::Reverse, collections::BTreeSet};

use super::draft::{ClockTable, Draft, Problem, SEARCH_SIZE, absorb, gap};
use crate::{
    compile::schedule::dag::{Dag, PerStep, Streams},
    program::{StepId, StreamId},
};

/// How many idle periods a stream remembers, and how many of them a step tries.
const GAPS_KEPT: usize = 2048;
const GAPS_TRIED: usize = 256;
/// How many of the most urgent ready steps compete in [`by_locality`].
const CANDIDATES: usize = 32;
/// The same in a graph of more than [`SEARCH_SIZE`].
const FEW_CANDIDATES: usize = 8;

/// The longest path from each step's start to the end, with `edge` added for each edge.
pub(super) fn urgency(dag: &Dag, edge: f64) -> PerStep<f64> {
    let mut urgency = dag.cost.clone();
    for step in dag.steps().rev() {
        let rest = dag.children(step).iter().map(|&child| urgency[child] + edge);
        urgency[step] += rest.fold(0.0, f64::max);
    }
    urgency
}

/// Raises each step's urgency to the time that the work after it in the file would take. Steps
/// then stay near their places, and one that leads nowhere does not keep its inputs to the end.
pub(super) fn paced(problem: &Problem, urgency: &PerStep<f64>) -> PerStep<f64> {
    let dag = problem.dag;
    let (mut paced, mut rest) = (urgency.clone(), 0.0);
    for step in dag.steps().rev() {
        if dag.on_device[step] {
            rest += dag.cost[step] / problem.open as f64;
        }
        paced[step] = paced[step].max(rest);
    }
    paced
}

struct Placed<'a> {
    dag: &'a Dag,
    streams: Streams,
    finish: PerStep<f64>,
}

impl<'a> Placed<'a> {
    fn new(dag: &'a Dag) -> Self {
        let streams = Streams::filled(None, dag.len());
        Self { dag, streams, finish: PerStep::filled(0.0, dag.len()) }
    }

    /// When the step's parents would let it start on `stream`.
    fn ready(&self, step: StepId, stream: Option<StreamId>) -> f64 {
        let arrival = |&parent: &StepId| self.finish[parent] + gap(self.streams[parent], stream);
        self.dag.parents(step).iter().map(arrival).fold(0.0, f64::max)
    }

    fn put(&mut self, step: StepId, stream: Option<StreamId>, start: f64) {
        self.streams[step] = stream;
        self.finish[step] = start + self.dag.cost[step];
    }
}

/// A stream's idle periods, in order. The last has no end.
#[derive(Clone)]
struct Idle(Vec<(f64, f64)>);

impl Idle {
    /// The period in which a step can start soonest, and that start.
    fn earliest(&self, ready: f64, cost: f64) -> (usize, f64) {
        let last = self.0.len() - 1;
        let first = if self.0[last].0 <= ready {
            last
        } else {
            self.0.partition_point(|&(_, end)| end < ready + cost)
        };
        let fits = |&at: &usize| self.0[at].0.max(ready) + cost <= self.0[at].1;
        let at = (first..last).take(GAPS_TRIED).find(fits).unwrap_or(last);
        (at, self.0[at].0.max(ready))
    }

    fn occupy(&mut self, at: usize, start: f64, finish: f64) {
        let (from, to) = self.0[at];
        debug_assert!(from <= start && finish <= to);
        let before = (from < start).then_some((from, start));
        let after = (finish < to || at + 1 == self.0.len()).then_some((finish, to));
        self.0.splice(at..=at, before.into_iter().chain(after));
        if self.0.len() > 2 * GAPS_KEPT {
            self.0.drain(..GAPS_KEPT);
        }
    }
}

/// HEFT: each step, by urgency, takes the idle period where it finishes first. Each parent on
/// another stream counts as `penalty` microseconds of delay.
pub(super) fn by_finish(problem: &Problem, urgency: &PerStep<f64>, penalty: f64) -> Draft {
    let dag = problem.dag;
    let mut order: Vec<StepId> = dag.steps().collect();
    order.sort_by(|&a, &b| urgency[b].total_cmp(&urgency[a]));
    let mut placed = Placed::new(dag);
    let mut starts = PerStep::filled(0.0, dag.len());
    let mut idle = vec![Idle(vec![(0.0, f64::INFINITY)]); problem.streams];
    for &step in &order {
        let choices = if dag.on_device[step] { problem.choices(step) } else { 0..0 };
        let options = choices.map(|index| {
            let stream = Some(StreamId::new(index));
            let (at, start) = idle[index].earliest(placed.ready(step, stream), dag.cost[step]);
            let foreign = dag.parents(step).iter().filter(|&&p| placed.streams[p] != stream);
            (start + penalty * foreign.count() as f64, index, at, start)
        });
        if let Some((_, index, at, start)) = options.min_by(|a, b| a.0.total_cmp(&b.0)) {
            idle[index].occupy(at, start, start + dag.cost[step]);
            starts[step] = start;
            placed.put(step, Some(StreamId::new(index)), start);
        } else {
            starts[step] = placed.ready(step, None);
            placed.put(step, None, starts[step]);
        }
    }
    let finish = &placed.finish;
    order.sort_by(|&a, &b| starts[a].total_cmp(&starts[b]).then(finish[a].total_cmp(&finish[b])));
    Draft { order, streams: placed.streams }
}

/// Picks a ready step and a stream together, by soonest start, less `weight` times urgency, plus
/// `penalty` for each wait. Where work is plentiful, a stream thus keeps to steps whose inputs
/// it already knows to be finished.
pub(super) fn by_locality(
    problem: &Problem,
    urgency: &PerStep<f64>,
    weight: f64,
    penalty: f64,
) -> Draft {
    let dag = problem.dag;
    let mut placed = Placed::new(dag);
    let mut clocks = StreamClocks::new(problem);
    let candidates = if dag.size() > SEARCH_SIZE { FEW_CANDIDATES } else { CANDIDATES };
    let mut free = vec![0.0; problem.streams];
    let mut parents_left: PerStep<usize> = dag.steps().map(|s| dag.parents(s).len()).collect();
    // Host steps come first. The bits of numbers that are not negative sort as the numbers do.
    let key = |step: StepId| (dag.on_device[step], Reverse(urgency[step].to_bits()), step);
    let mut ready: BTreeSet<_> = dag.steps().filter(|&s| parents_left[s] == 0).map(key).collect();
    let mut order = Vec::with_capacity(dag.len());
    while let Some(&(on_device, _, first)) = ready.first() {
        let (mut best, mut choice) = (f64::INFINITY, (first, None));
        if on_device {
            choice.1 = Some(StreamId::new(problem.choices(first).start));
            for &(_, _, step) in ready.iter().take(candidates) {
                let bonus = weight * urgency[step];
                for stream in problem.choices(step).map(StreamId::new) {
                    if free[stream.index()] - bonus >= best {
                        continue;
                    }
                    let start = placed.ready(step, Some(stream)).max(free[stream.index()]);
                    let waits = clocks.unknown(&placed, step, stream).count();
                    let score = start - bonus + penalty * waits as f64;
                    if score < best {
                        (best, choice) = (score, (step, Some(stream)));
                    }
                }
            }
        }
        let (step, stream) = choice;
        let start = placed.ready(step, stream).max(stream.map_or(0.0, |s| free[s.index()]));
        placed.put(step, stream, start);
        order.push(step);
        if let Some(stream) = stream {
            free[stream.index()] = placed.finish[step];
            clocks.add(&placed, step, stream, start, order.len() as u32);
        }
        ready.remove(&key(step));
        for &child in dag.children(step) {
            parents_left[child] -= 1;
            if parents_left[child] == 0 {
                ready.insert(key(child));
            }
        }
    }
    Draft { order, streams: placed.streams }
}

/// What each stream knows to be finished, if it always waits for the latest step that has.
struct StreamClocks {
    sequences: Vec<Vec<StepId>>,
    position: PerStep<u32>,
    known: ClockTable,
    now: Vec<Vec<u32>>,
}

impl StreamClocks {
    fn new(problem: &Problem) -> Self {
        Self {
            sequences: vec![Vec::new(); problem.streams],
            position: PerStep::filled(0, problem.dag.len()),
            known: ClockTable::new(problem),
            now: vec![vec![0; problem.streams]; problem.streams],
        }
    }

    /// The streams of the step's parents that `stream` would have to wait for.
    fn unknown(
        &self,
        placed: &Placed,
        step: StepId,
        stream: StreamId,
    ) -> impl Iterator<Item = StreamId> {
        let known = &self.now[stream.index()];
        placed.dag.parents(step).iter().filter_map(move |&parent| {
            placed.streams[parent].filter(|other| known[other.index()] < self.position[parent])
        })
    }

    fn add(&mut self, placed: &Placed, step: StepId, stream: StreamId, start: f64, position: u32) {
        for other in self.unknown(placed, step, stream).collect::<Vec<_>>() {
            let sequence = &self.sequences[other.index()];
            let arrival = |&done: &StepId| placed.finish[done] + gap(Some(other), Some(stream));
            if let Some(&done) =
                sequence[..sequence.partition_point(|s| arrival(s) <= start)].last()
            {
                absorb(&mut self.now[stream.index()], self.known.row(done));
            }
        }
        self.position[step] = position;
        self.now[stream.index()][stream.index()] = position;
        self.known.row_mut(step).copy_from_slice(&self.now[stream.index()]);
        self.sequences[stream.index()].push(step);
    }
}
