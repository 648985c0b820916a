//! The fastest plan by cost under a cap on streams, with few waits.
//!
//! Several drafts are built, starting with the `dfs` merging. The fastest sets a deadline a little
//! after its own end. Drafts that meet it spend their spare time on fewer waits and streams, and
//! the leanest wins. Effort is counted in steps visited, so the result never depends on the clock.

mod draft;
mod list;
mod merge;
mod refine;

use draft::{Direction, Draft, Problem, SEARCH_SIZE, Simulation, sync_cost};

use super::{
    dag::{Dag, Edge, Streams, output_writers, stream_count},
    reduction, streams,
};
use crate::{
    plan::model::WAIT_US,
    program::{CopyKind, Program, StepId, StreamId},
};

/// A device's default number of hardware queues, and so the default cap on streams.
pub(super) const HARDWARE_QUEUES: u32 = 8;
/// The share of the fastest draft's time that may go to saving waits and streams.
const TOLERANCE: f64 = 0.02;
/// Copies get a stream of their own if that can hide this many microseconds.
const WORTH_HIDING_US: f64 = 10.0;
/// Steps and edges visited in building drafts, and in refining them.
const DRAFT_BUDGET: usize = 800_000;
const REFINE_BUDGET: usize = 3_000_000;
/// What a draft of each kind costs, in passes over the graph.
const FINISH_PASSES: usize = 6;
const LOCALITY_PASSES: usize = 20;
/// A small graph is refined for this many passes at most.
const REFINE_PASSES: usize = 3000;
/// Merging waits takes the graph's size times the square of the streams. This bounds that work,
/// for caps above the default.
const MERGE_BUDGET: usize = 1 << 29;

pub(super) struct Choice {
    pub order: Vec<StepId>,
    /// Numbered in order of first use.
    pub streams: Streams,
    /// Waits that stand in for dependencies.
    pub waits: Vec<Edge>,
}

/// A draft in order of its starts, with its merged waits.
struct Rated {
    draft: Draft,
    waits: Vec<Edge>,
    time: f64,
    /// See [`sync_cost`].
    sync_cost: usize,
}

impl Rated {
    fn new(problem: &Problem, mut draft: Draft) -> Self {
        let simulated = draft.sort_by_start(problem);
        let waits = merge::waits(problem, &draft, &simulated);
        let sync_cost = sync_cost(waits.len(), &draft.sequences(problem));
        Self { sync_cost, time: simulated.time, waits, draft }
    }
}

pub(super) fn choose(program: &Program, dag: &Dag, cap: usize) -> Choice {
    let chains =
        (dag.size() <= SEARCH_SIZE).then(|| streams::dfs::assign(dag, &output_writers(program)));
    let reduced = chains.as_ref().map(|chains| reduction::reduce(dag, chains));
    let dag = reduced.as_ref().unwrap_or(dag);
    let affordable = (MERGE_BUDGET / dag.size().max(1)).isqrt().max(HARDWARE_QUEUES as usize);
    let useful = program.width.map(|width| width as usize).or(chains.as_ref().map(stream_count));
    let cap = cap.min(affordable);
    let useful = useful.unwrap_or(cap).max(1);

    let reserved = copy_streams(program, dag, cap, useful);
    let for_copies = stream_count(&reserved);
    log::debug!("{for_copies} of at most {cap} streams are kept for copies");
    let open = useful.min(cap - for_copies);
    let problem = Problem { dag, open, streams: open + for_copies, reserved: &reserved };
    let Rated { mut draft, waits, time, .. } = search(&problem, chains);
    log::debug!("the best draft takes {time:.1} us, with {} merged waits", waits.len());

    let mut numbers = vec![None; problem.streams];
    let mut used = 0;
    for &step in &draft.order {
        let Some(stream) = draft.streams[step] else { continue };
        if numbers[stream.index()].is_none() {
            numbers[stream.index()] = Some(StreamId(used));
            used += 1;
        }
        draft.streams[step] = numbers[stream.index()];
    }
    debug_assert!(used as usize <= cap);
    Choice { order: draft.order, streams: draft.streams, waits }
}

/// Gives uploads a stream of their own, and downloads another, where that pays. One iteration's
/// time cannot show it: the gain is that copies overlap the kernels of other iterations.
fn copy_streams(program: &Program, dag: &Dag, cap: usize, useful: usize) -> Streams {
    let cost = |wanted: &dyn Fn(Option<CopyKind>) -> bool| -> f64 {
        let steps = dag.steps().filter(|&step| dag.on_device[step] && wanted(program[step].copy()));
        steps.map(|step| dag.cost[step]).sum()
    };
    let kernels = cost(&|copy| !matches!(copy, Some(CopyKind::Upload | CopyKind::Download)));
    let mut reserved = Streams::filled(None, dag.len());
    for direction in [CopyKind::Upload, CopyKind::Download] {
        let hidden = cost(&|copy| copy == Some(direction)).min(kernels);
        let taken = stream_count(&reserved);
        let left = cap - taken - 1;
        if left == 0 {
            break;
        }
        let busy = |streams: usize| kernels / streams.min(useful) as f64;
        let lost = busy(left) - busy(left + 1);
        if hidden >= WORTH_HIDING_US.max(TOLERANCE * busy(left)).max(lost) {
            let is_such = |step| dag.on_device[step] && program[step].copy() == Some(direction);
            for step in dag.steps().filter(|&step| is_such(step)) {
                reserved[step] = Some(StreamId::new(taken));
            }
        }
    }
    reserved
}

fn search(problem: &Problem, chains: Option<Streams>) -> Rated {
    let refinable = chains.is_some();
    let Drafts { kept, deadline, .. } = drafts(problem, chains);
    log::debug!("{} drafts meet the deadline of {deadline:.1} us", kept.len());
    let mut drafts: Vec<Rated> =
        kept.into_iter().map(|(_, draft)| Rated::new(problem, draft)).collect();
    let by_cost =
        |a: &Rated, b: &Rated| a.sync_cost.cmp(&b.sync_cost).then(a.time.total_cmp(&b.time));
    drafts.sort_by(by_cost);
    drafts.dedup_by(|a, b| by_cost(a, b).is_eq());

    // A lean draft is a good start, and so is a fast one, which has more time to spend.
    let mut budget =
        if refinable { REFINE_BUDGET.min(problem.dag.size() * REFINE_PASSES) } else { 0 };
    let mut starts: Vec<&Rated> = drafts.iter().collect();
    let mut refined = Vec::new();
    while budget > 0 && !starts.is_empty() {
        let mut next = 0;
        if refined.len() % 2 == 1 {
            for (index, start) in starts.iter().enumerate() {
                if start.time < starts[next].time {
                    next = index;
                }
            }
        }
        let start = starts.remove(next);
        let draft = refine::refine(problem, start.draft.clone(), deadline, &mut budget);
        refined.push(Rated::new(problem, draft));
    }
    let best = drafts.into_iter().chain(refined).min_by(by_cost);
    best.expect("the fastest draft meets the deadline")
}

/// The drafts that end within the tolerance of the fastest so far.
struct Drafts<'a> {
    problem: &'a Problem<'a>,
    kept: Vec<(f64, Draft)>,
    deadline: f64,
    /// Bounds the tolerance, so that a slow host step or copy does not excuse slow kernels.
    device_work: f64,
    budget: usize,
}

impl Drafts<'_> {
    fn offer(&mut self, draft: Draft) -> bool {
        let time = Simulation::new(self.problem, &draft, Direction::Forwards).time;
        self.deadline = self.deadline.min(time + TOLERANCE * time.min(self.device_work));
        self.kept.push((time, draft));
        self.kept.retain(|&(time, _)| time <= self.deadline);
        time <= self.deadline
    }

    fn afford(&mut self, passes: usize) -> bool {
        let work = passes * self.problem.dag.size() * self.problem.streams.div_ceil(8);
        if work > self.budget {
            return false;
        }
        self.budget -= work;
        true
    }
}

/// A few drafts that every graph gets, then as many variations as the budget allows.
fn drafts<'a>(problem: &'a Problem, chains: Option<Streams>) -> Drafts<'a> {
    let dag = problem.dag;
    let in_file_order = |mut streams: Streams| {
        streams::fold(dag, &mut streams, problem.open);
        for step in dag.steps().filter(|&step| problem.reserved[step].is_some()) {
            streams[step] = Some(StreamId::new(problem.choices(step).start));
        }
        Draft { order: dag.steps().collect(), streams }
    };
    let device_steps =
        dag.steps().filter(|&step| dag.on_device[step] && problem.reserved[step].is_none());
    let device_work: f64 = device_steps.clone().map(|step| dag.cost[step]).sum();
    let typical = device_work / device_steps.count().max(1) as f64;
    let urgency = list::urgency(dag, 0.0);
    let paced = list::paced(problem, &urgency);

    let mut drafts = Drafts {
        problem,
        kept: Vec::new(),
        deadline: f64::INFINITY,
        device_work,
        budget: DRAFT_BUDGET,
    };
    if let Some(chains) = chains {
        drafts.offer(in_file_order(chains));
    }
    drafts.offer(in_file_order(streams::single(dag)));
    if problem.streams == 1 && dag.on_device.iter().all(|&on_device| on_device) {
        return drafts;
    }
    drafts.offer(list::by_finish(problem, &urgency, 0.0));
    drafts.offer(list::by_locality(problem, &paced, 0.5, typical));

    if drafts.afford(FINISH_PASSES) {
        drafts.offer(list::by_finish(problem, &list::urgency(dag, WAIT_US), 0.0));
    }
    let mut open = problem.open;
    while open > 2 && drafts.afford(FINISH_PASSES) {
        open = if open > 8 { open / 2 } else { open - 1 };
        if !drafts.offer(list::by_finish(&Problem { open, ..*problem }, &urgency, 0.0)) {
            break;
        }
    }
    for penalty in [1.0, 0.25, 2.0, 0.5, 0.1, 4.0].map(|share| share * typical) {
        for weight in [0.1, 0.5] {
            if drafts.afford(LOCALITY_PASSES) {
                drafts.offer(list::by_locality(problem, &urgency, weight, penalty));
            }
        }
        if drafts.afford(FINISH_PASSES) {
            drafts.offer(list::by_finish(problem, &urgency, penalty));
        }
    }
    drafts
}
