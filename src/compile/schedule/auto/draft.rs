//! A candidate schedule, and what it costs in time and waits.

use std::ops::Range;

use crate::{
    compile::schedule::dag::{Dag, PerStep, Streams},
    plan::model::WAIT_US,
    program::{StepId, StreamId},
};

/// Past this many steps and edges, there is no `dfs` draft and no refining.
pub(super) const SEARCH_SIZE: usize = 100_000;
/// A stream counts as this many waits: it is forked and joined in every iteration.
pub(super) const WAITS_PER_STREAM: usize = 2;

/// What the search lowers: the waits, and the streams that have steps, counted as waits.
pub(super) fn sync_cost(waits: usize, sequences: &[Vec<StepId>]) -> usize {
    waits + WAITS_PER_STREAM * sequences.iter().filter(|steps| !steps.is_empty()).count()
}

/// The graph, and the streams that it may use.
pub(super) struct Problem<'a> {
    pub dag: &'a Dag,
    /// Streams below this are open to any step; the last few belong to copies.
    pub open: usize,
    pub streams: usize,
    /// For a copy with a stream of its own, that stream, counted from the last.
    pub reserved: &'a Streams,
}

impl Problem<'_> {
    /// The streams that a device step may take.
    pub fn choices(&self, step: StepId) -> Range<usize> {
        match self.reserved[step] {
            Some(own) => self.streams - 1 - own.index()..self.streams - own.index(),
            None => 0..self.open,
        }
    }
}

/// What an edge adds to the modelled time.
pub(super) fn gap(from: Option<StreamId>, to: Option<StreamId>) -> f64 {
    if from == to { 0.0 } else { WAIT_US }
}

#[derive(Clone)]
pub(super) struct Draft {
    /// Topological. Each stream runs its steps in this order.
    pub order: Vec<StepId>,
    pub streams: Streams,
}

/// A vector clock for each step: for each stream, a position in the draft's order, counted from 1; or 0 for none.
#[derive(Default)]
pub(super) struct ClockTable {
    cells: Vec<u32>,
    streams: usize,
}

impl ClockTable {
    pub fn new(problem: &Problem) -> Self {
        Self { cells: vec![0; problem.dag.len() * problem.streams], streams: problem.streams }
    }

    pub fn row(&self, step: StepId) -> &[u32] {
        &self.cells[step.index() * self.streams..][..self.streams]
    }

    pub fn row_mut(&mut self, step: StepId) -> &mut [u32] {
        &mut self.cells[step.index() * self.streams..][..self.streams]
    }
}

/// Merges one vector clock into another.
pub(super) fn absorb(own: &mut [u32], other: &[u32]) {
    for (own, &other) in own.iter_mut().zip(other) {
        *own = other.max(*own);
    }
}

/// Time runs forwards or, with every edge reversed, backwards. Waits are the same either way.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forwards,
    Backwards,
}

impl Direction {
    /// The steps that come directly before `step` in this direction.
    pub fn before(self, dag: &Dag, step: StepId) -> &[StepId] {
        if self == Self::Forwards { dag.parents(step) } else { dag.children(step) }
    }
}

/// A draft under the time model, in one direction.
pub(super) struct Simulation {
    pub start: PerStep<f64>,
    pub finish: PerStep<f64>,
    /// Counted from 1.
    pub position: PerStep<u32>,
    /// Whether the step waits for another.
    pub waiting: PerStep<bool>,
    /// The latest step of each stream that is sure to finish before the step starts.
    known: ClockTable,
    pub time: f64,
    /// Exact without host steps. A wait for a host step always counts.
    pub waits: usize,
}

impl Simulation {
    pub fn new(problem: &Problem, draft: &Draft, direction: Direction) -> Self {
        let steps = problem.dag.len();
        let mut playback = Self {
            start: PerStep::filled(0.0, steps),
            finish: PerStep::filled(0.0, steps),
            position: PerStep::filled(0, steps),
            waiting: PerStep::filled(false, steps),
            known: ClockTable::new(problem),
            time: 0.0,
            waits: 0,
        };
        playback.rerun(problem, draft, direction);
        playback
    }

    pub fn rerun(&mut self, problem: &Problem, draft: &Draft, direction: Direction) {
        let Draft { order, streams } = draft;
        let mut latest: Vec<Option<StepId>> = vec![None; problem.streams];
        let mut known = vec![0; problem.streams];
        (self.time, self.waits) = (0.0, 0);
        for turn in 0..order.len() {
            let forwards = direction == Direction::Forwards;
            let step = order[if forwards { turn } else { order.len() - 1 - turn }];
            let (own, before) = (streams[step], direction.before(problem.dag, step));
            let mut start = 0.0;
            if let Some(stream) = own
                && let Some(previous) = latest[stream.index()].replace(step)
            {
                start = self.finish[previous];
                known.copy_from_slice(self.known.row(previous));
                known[stream.index()] = self.position[previous];
            } else {
                known.fill(0);
            }
            let foreign = || before.iter().filter(|&&other| own.is_none() || streams[other] != own);
            for &other in foreign() {
                start = f64::max(start, self.finish[other] + gap(streams[other], own));
                absorb(&mut known, self.known.row(other));
            }
            let mut waits = 0;
            for &other in foreign() {
                if let Some(stream) = streams[other] {
                    if known[stream.index()] >= self.position[other] {
                        continue;
                    }
                    known[stream.index()] = self.position[other];
                }
                waits += 1;
            }
            self.known.row_mut(step).copy_from_slice(&known);
            self.position[step] = turn as u32 + 1;
            self.start[step] = start;
            self.finish[step] = start + problem.dag.cost[step];
            self.waiting[step] = waits > 0;
            self.waits += waits;
            self.time = self.time.max(self.finish[step]);
        }
    }

    /// The position of the latest step of `stream` that is sure to finish before `step` starts.
    pub fn known(&self, step: StepId, stream: StreamId) -> u32 {
        self.known.row(step)[stream.index()]
    }
}

impl Draft {
    /// Orders the steps by modelled start, the most urgent of equals first. Streams keep their
    /// sequences.
    pub fn sort_by_start(&mut self, problem: &Problem) -> Simulation {
        let mut forwards = Simulation::new(problem, self, Direction::Forwards);
        let to_end = Simulation::new(problem, self, Direction::Backwards).finish;
        let start = &forwards.start;
        let by_urgency = |a: StepId, b: StepId| to_end[b].total_cmp(&to_end[a]);
        self.order.sort_by(|&a, &b| start[a].total_cmp(&start[b]).then(by_urgency(a, b)));
        forwards.rerun(problem, self, Direction::Forwards);
        forwards
    }

    /// Each stream's steps, in order.
    pub fn sequences(&self, problem: &Problem) -> Vec<Vec<StepId>> {
        let mut sequences = vec![Vec::new(); problem.streams];
        for &step in &self.order {
            if let Some(stream) = self.streams[step] {
                sequences[stream.index()].push(step);
            }
        }
        sequences
    }
}
