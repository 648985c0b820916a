//! Trades time that a draft has to spare for fewer waits and streams.
//!
//! A move takes a run of steps to another stream, or lets two streams swap their remaining steps.
//! Simulations in both directions give a quick estimate of what it would cost and save; only a
//! promising move is simulated in full. Moves that cost no time come first, then ever dearer ones.

use std::ops::Range;

use super::draft::{
    Direction::{self, Backwards, Forwards},
    Draft, Problem, Simulation, WAITS_PER_STREAM, gap, sync_cost,
};
use crate::{
    compile::schedule::dag::PerStep,
    program::{StepId, StreamId},
};

/// The price of a wait starts at this share of the spare time, and grows by this factor.
const FIRST_PRICE: f64 = 1.0 / 256.0;
const PRICE_GROWTH: f64 = 1.5;
/// How many places a run tries at each end of those that its time allows.
const PLACES: usize = 4;

/// Improves `draft` without passing `deadline`, and takes the work done from `budget`.
pub(super) fn refine(problem: &Problem, draft: Draft, deadline: f64, budget: &mut usize) -> Draft {
    let mut search = Search {
        problem,
        sequences: draft.sequences(problem),
        forwards: Simulation::new(problem, &draft, Forwards),
        backwards: Simulation::new(problem, &draft, Backwards),
        trial: Simulation::new(problem, &draft, Forwards),
        draft,
        deadline,
        price: 0.0,
        budget,
    };
    let spare = deadline - search.forwards.time;
    let mut share = FIRST_PRICE;
    while *search.budget > 0 {
        let before = search.sync_cost();
        search.swap_tails();
        search.move_runs();
        if search.price > 0.0 || search.sync_cost() == before {
            if search.price >= deadline - search.forwards.time || share > PRICE_GROWTH {
                break;
            }
            search.price = spare * share;
            share *= PRICE_GROWTH;
        }
    }
    search.price = spare;
    search.join_streams();
    search.draft
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    draft: Draft,
    sequences: Vec<Vec<StepId>>,
    forwards: Simulation,
    backwards: Simulation,
    trial: Simulation,
    deadline: f64,
    /// The time that saving one wait may cost.
    price: f64,
    budget: &'a mut usize,
}

/// A place on a stream for a run, with estimates.
struct Place {
    stream: usize,
    index: usize,
    saved: usize,
    time: f64,
}

impl Search<'_> {
    fn sync_cost(&self) -> usize {
        sync_cost(self.forwards.waits, &self.sequences)
    }

    fn spend(&mut self, work: usize) {
        *self.budget = self.budget.saturating_sub(work);
    }

    /// The latest end that is acceptable for saving this many waits. The factor forgives rounding.
    fn allowance(&self, saved: usize) -> f64 {
        (self.forwards.time * (1.0 + 1e-12) + self.price * saved as f64).min(self.deadline)
    }

    fn simulated(&self, direction: Direction) -> &Simulation {
        if direction == Forwards { &self.forwards } else { &self.backwards }
    }

    fn is_edge(&self, from: StepId, to: StepId) -> bool {
        self.problem.dag.children(from).binary_search(&to).is_ok()
    }

    /// Simulates the sequences in full, and keeps them if they are worth their time.
    fn attempt(&mut self, sequences: Vec<Vec<StepId>>) -> bool {
        let size = self.problem.dag.size();
        self.spend(2 * size);
        let Some(draft) = interleave(self.problem, &sequences) else { return false };
        self.trial.rerun(self.problem, &draft, Forwards);
        let Some(saved) = self.sync_cost().checked_sub(sync_cost(self.trial.waits, &sequences))
        else {
            return false;
        };
        let gains = saved > 0 || self.trial.time < self.forwards.time;
        if !gains || self.trial.time > self.allowance(saved) {
            return false;
        }
        log::trace!("a move saves {saved} waits, and the draft takes {:.1} us", self.trial.time);
        self.spend(size);
        std::mem::swap(&mut self.forwards, &mut self.trial);
        self.backwards.rerun(self.problem, &draft, Backwards);
        (self.draft, self.sequences) = (draft, sequences);
        true
    }

    /// For each edge across streams, tries to let its end follow its start directly.
    fn swap_tails(&mut self) {
        let dag = self.problem.dag;
        self.spend(dag.size());
        for (from, to) in dag.steps().flat_map(|to| dag.parents(to).iter().map(move |&f| (f, to))) {
            let (Some(a), Some(b)) = (self.draft.streams[from], self.draft.streams[to]) else {
                continue;
            };
            let (a, b) = (a.index(), b.index());
            if a == b || a.max(b) >= self.problem.open || *self.budget == 0 {
                continue;
            }
            let (i, j) = (self.index_of(a, from) + 1, self.index_of(b, to));
            let next = self.sequences[a].get(i).copied();
            let previous = self.sequences[b][..j].last().copied();
            let link = |from: Option<StepId>, to: Option<StepId>| {
                usize::from(from.zip(to).is_some_and(|(from, to)| self.is_edge(from, to)))
            };
            let (made, lost) =
                (1 + link(previous, next), link(Some(from), next) + link(previous, Some(to)));
            let time = previous.map_or(0.0, |step| self.forwards.finish[step])
                + next.map_or(0.0, |step| self.backwards.finish[step]);
            if made > lost && self.forwards.waiting[to] && time <= self.allowance(made - lost) {
                let mut sequences = self.sequences.clone();
                let (tail_a, tail_b) = (sequences[a].split_off(i), sequences[b].split_off(j));
                sequences[a].extend(tail_b);
                sequences[b].extend(tail_a);
                self.attempt(sequences);
            }
        }
    }

    fn index_of(&self, stream: usize, step: StepId) -> usize {
        let position = &self.forwards.position;
        self.sequences[stream].partition_point(|&other| position[other] < position[step])
    }

    fn move_runs(&mut self) {
        for stream in 0..self.problem.open {
            let mut first = 0;
            while first < self.sequences[stream].len() && *self.budget > 0 {
                if !self.runs_from(stream, first).into_iter().any(|run| self.move_run(stream, run))
                {
                    first += 1;
                }
            }
        }
    }

    /// The runs that start at `first`: up to the next wait, to the next break in the chain of
    /// dependencies, and to whichever comes sooner.
    fn runs_from(&self, stream: usize, first: usize) -> Vec<Range<usize>> {
        let steps = &self.sequences[stream];
        let at_wait =
            |i: usize| self.backwards.waiting[steps[i - 1]] || self.forwards.waiting[steps[i]];
        let at_break = |i: usize| !self.is_edge(steps[i - 1], steps[i]);
        let cuts: [&dyn Fn(usize) -> bool; 3] =
            [&|i| at_wait(i) || at_break(i), &at_wait, &at_break];
        let mut runs = Vec::new();
        for cut in cuts.into_iter().filter(|cut| first == 0 || cut(first)) {
            let run = first..(first + 1..steps.len()).find(|&i| cut(i)).unwrap_or(steps.len());
            if !runs.contains(&run) {
                runs.push(run);
            }
        }
        runs
    }

    fn move_run(&mut self, stream: usize, run: Range<usize>) -> bool {
        self.spend(2 * (run.len() + self.problem.open));
        let Some(place) = self.best_place(stream, run.clone()) else { return false };
        let mut sequences = self.sequences.clone();
        let steps: Vec<StepId> = sequences[stream].drain(run).collect();
        sequences[place.stream].splice(place.index..place.index, steps);
        self.attempt(sequences)
    }

    fn best_place(&self, home: usize, run: Range<usize>) -> Option<Place> {
        let own = &self.sequences[home];
        let steps = &own[run.clone()];
        let [inward, outward] =
            [Forwards, Backwards].map(|direction| self.border(steps, direction));
        let waits = |stream: usize, before: Option<&StepId>, after: Option<&StepId>| {
            self.waits_across(&inward, stream, before, Forwards)
                + self.waits_across(&outward, stream, after, Backwards)
        };
        let emptied = if run.len() == own.len() { WAITS_PER_STREAM } else { 0 };
        let now = waits(home, own[..run.start].last(), own.get(run.end)) + emptied;
        if now == 0 {
            return None;
        }
        let cost: f64 = steps.iter().map(|&step| self.problem.dag.cost[step]).sum();
        let limit = self.allowance(now);

        let mut best: Option<Place> = None;
        for stream in (0..self.problem.open).filter(|&stream| stream != home) {
            let others = &self.sequences[stream];
            let (head, ancestor) = self.reach(&inward, stream, Forwards);
            let (tail, descendant) = self.reach(&outward, stream, Backwards);
            let (forwards, backwards) = (&self.forwards, &self.backwards);
            let low = others.partition_point(|&step| {
                forwards.position[step] <= ancestor || head + cost + backwards.finish[step] > limit
            });
            let high = others.partition_point(|&step| {
                backwards.position[step] > descendant
                    && forwards.finish[step] + cost + tail <= limit
            });
            let early = low..(low + PLACES).min(high + 1);
            let late = (high + 1).saturating_sub(PLACES).max(low + PLACES)..high + 1;
            for index in early.chain(late).filter(|_| !others.is_empty()) {
                let (before, after) = (others[..index].last(), others.get(index));
                let saved = now.saturating_sub(waits(stream, before, after));
                let start = before.map_or(head, |&step| forwards.finish[step].max(head));
                let rest = after.map_or(tail, |&step| backwards.finish[step].max(tail));
                let time = start + cost + rest;
                let better = |best: &Place| (saved, best.time) > (best.saved, time);
                if saved > 0 && time <= self.allowance(saved) && best.as_ref().is_none_or(better) {
                    best = Some(Place { stream, index, saved, time });
                }
            }
        }
        best
    }

    /// The steps outside a run that come directly before it in `direction`, each with the time
    /// that the run has spent when it needs that step.
    fn border(&self, run: &[StepId], direction: Direction) -> Vec<(StepId, f64)> {
        let (dag, position) = (self.problem.dag, &self.forwards.position);
        let span = position[run[0]]..=position[run[run.len() - 1]];
        let streams = &self.draft.streams;
        let is_outside = |&&other: &&StepId| {
            streams[other] != streams[run[0]] || !span.contains(&position[other])
        };
        let (mut border, mut spent) = (Vec::new(), 0.0);
        for turn in 0..run.len() {
            let step = run[if direction == Forwards { turn } else { run.len() - 1 - turn }];
            border
                .extend(direction.before(dag, step).iter().filter(is_outside).map(|&s| (s, spent)));
            spent += dag.cost[step];
        }
        border.sort_by_key(|&(step, _)| step);
        border.dedup_by_key(|&mut (step, _)| step);
        border
    }

    /// How soon a run with this border could start on `stream` without a pause, and the position
    /// of the latest step there that it must follow.
    fn reach(&self, border: &[(StepId, f64)], stream: usize, direction: Direction) -> (f64, u32) {
        let (simulated, stream) = (self.simulated(direction), StreamId::new(stream));
        let (mut time, mut latest) = (0.0_f64, 0);
        for &(step, spent) in border {
            let own = self.draft.streams[step];
            let follows = if own == Some(stream) {
                simulated.position[step]
            } else {
                simulated.known(step, stream)
            };
            time = time.max(simulated.finish[step] + gap(own, Some(stream)) - spent);
            latest = latest.max(follows);
        }
        (time, latest)
    }

    /// The waits that this border needs, for a run next to `neighbour` on `stream`.
    fn waits_across(
        &self,
        border: &[(StepId, f64)],
        stream: usize,
        neighbour: Option<&StepId>,
        direction: Direction,
    ) -> usize {
        let simulated = self.simulated(direction);
        let needs_wait = |&&(step, _): &&(StepId, f64)| {
            self.draft.streams[step].is_some_and(|other| {
                let known = neighbour.map_or(0, |&neighbour| simulated.known(neighbour, other));
                other.index() != stream && known < simulated.position[step]
            })
        };
        border.iter().filter(needs_wait).count()
    }

    /// Tries to merge each stream into a lower one, in order of their starts.
    fn join_streams(&mut self) {
        for high in (1..self.problem.open).rev() {
            for low in 0..high {
                if self.sequences[high].is_empty() || *self.budget == 0 {
                    break;
                }
                let mut sequences = self.sequences.clone();
                let moved = std::mem::take(&mut sequences[high]);
                sequences[low].extend(moved);
                let Simulation { start, position, .. } = &self.forwards;
                sequences[low].sort_by(|&a, &b| {
                    start[a].total_cmp(&start[b]).then(position[a].cmp(&position[b]))
                });
                self.attempt(sequences);
            }
        }
    }
}

/// An order that respects both the graph and the sequences, unless they contradict each other.
fn interleave(problem: &Problem, sequences: &[Vec<StepId>]) -> Option<Draft> {
    let dag = problem.dag;
    let mut streams = PerStep::filled(None, dag.len());
    let mut next = PerStep::filled(None, dag.len());
    let mut left: PerStep<u32> = dag.steps().map(|step| dag.parents(step).len() as u32).collect();
    for (stream, steps) in (0..).zip(sequences) {
        for &step in steps {
            streams[step] = Some(StreamId(stream));
        }
        for pair in steps.windows(2) {
            next[pair[0]] = Some(pair[1]);
            left[pair[1]] += 1;
        }
    }
    let mut order = Vec::with_capacity(dag.len());
    order.extend(dag.steps().filter(|&step| left[step] == 0));
    let mut done = 0;
    while let Some(&step) = order.get(done) {
        done += 1;
        for &later in dag.children(step).iter().chain(&next[step]) {
            left[later] -= 1;
            if left[later] == 0 {
                order.push(later);
            }
        }
    }
    (order.len() == dag.len()).then_some(Draft { order, streams })
}
