//! The fewest streams that keep independent steps apart, then the fewest waits.
//!
//! Such a stream is a chain of dependent steps, so the order that a plan enforces is the graph's
//! own, and its waits are the edges of the transitive reduction whose ends are not neighbours on a
//! stream. Call two neighbours a link. Each link saves a stream, and one along a reduction edge
//! saves a wait too, so the optimum is a maximum matching of links with the fewest other links.
//!
//! Those others are not listed, as there can be a square number of them. Flow pays 1 to enter a
//! copy of the graph instead, and leaves it at any later device step.
//!
//! In `a → c`, `b → c`, `c → d`, `c → e`, the links `a-c` and `c-d` lie along edges and are free.
//! The link `b-e` passes through the copy of `c`, and costs 1. That makes two streams.

use crate::{
    compile::schedule::{
        dag::{Dag, PerStep, Streams, previous_on_stream},
        flow::{ArcId, Network, NetworkBuilder, SINK, SOURCE, UNBOUNDED},
        reduction::reduce,
    },
    program::{StepId, StreamId},
};

/// Past these, finding the width would slow a compile noticeably.
const WIDTH_EDGES: usize = 500_000;
const WIDTH_BUDGET: usize = 6_000_000;

/// Improves `start`, whose streams must be chains, to the optimum.
pub(in crate::compile::schedule) fn assign(dag: &Dag, start: &Streams) -> Streams {
    let dag = reduce(dag, start);
    let mut links = Links::new(&dag);
    let previous = previous_on_stream(start);
    for edge in &links.edges {
        if let (Some(direct), Some(from), Some(to)) =
            (edge.direct, &links.ends[edge.from], &links.ends[edge.to])
            && previous[edge.to] == Some(edge.from)
        {
            for arc in [from.from_source, direct, to.to_sink] {
                links.network.push(arc, 1);
            }
        }
    }
    links.network.maximize_cheaply();

    let previous = links.chosen();
    let mut streams = Streams::filled(None, dag.len());
    let mut count = 0;
    for step in dag.steps().filter(|&step| dag.on_device[step]) {
        if let Some(previous) = previous[step] {
            debug_assert!(previous < step && dag.on_device[previous]);
            streams[step] = streams[previous];
        } else {
            streams[step] = Some(StreamId(count));
            count += 1;
        }
    }
    log::debug!("the cheapest maximum matching leaves {count} streams");
    streams
}

/// The most device steps that are pairwise independent: by Dilworth's theorem, the fewest chains.
pub(in crate::compile::schedule) fn width(dag: &Dag) -> Option<u32> {
    if dag.size() > WIDTH_EDGES {
        return None;
    }
    let links = Links::new(dag).network.maximize(WIDTH_BUDGET)?;
    Some(dag.on_device.iter().filter(|&&on_device| on_device).count() as u32 - links as u32)
}

struct Links {
    network: Network,
    ends: PerStep<Option<Ends>>,
    /// In order of `from`.
    edges: Vec<EdgeArcs>,
}

/// A device step starts one link at most, and ends one at most.
#[derive(Clone)]
struct Ends {
    from_source: ArcId,
    to_sink: ArcId,
    enter_copy: ArcId,
}

struct EdgeArcs {
    from: StepId,
    to: StepId,
    direct: Option<ArcId>,
    leave_copy: Option<ArcId>,
    within_copy: ArcId,
}

impl Links {
    fn new(dag: &Dag) -> Self {
        // Each step has three nodes: where its link starts, where one ends, and its copy.
        let tail = |step: StepId| 2 + 3 * step.index();
        let head = |step: StepId| 3 + 3 * step.index();
        let copy = |step: StepId| 4 + 3 * step.index();
        let mut network = NetworkBuilder::default();
        let mut ends = PerStep::filled(None, dag.len());
        for step in dag.steps().filter(|&step| dag.on_device[step]) {
            ends[step] = Some(Ends {
                from_source: network.add(SOURCE, tail(step), 1, 0),
                to_sink: network.add(head(step), SINK, 1, 0),
                enter_copy: network.add(tail(step), copy(step), 1, 1),
            });
        }
        let mut edges = Vec::new();
        for from in dag.steps() {
            for &to in dag.children(from) {
                let both = dag.on_device[from] && dag.on_device[to];
                edges.push(EdgeArcs {
                    from,
                    to,
                    direct: both.then(|| network.add(tail(from), head(to), 1, 0)),
                    leave_copy: dag.on_device[to].then(|| network.add(copy(from), head(to), 1, 0)),
                    within_copy: network.add(copy(from), copy(to), UNBOUNDED, 0),
                });
            }
        }
        Self { network: network.build(), ends, edges }
    }

    /// Follows the flow, to give each step the one before it on its stream.
    fn chosen(&self) -> PerStep<Option<StepId>> {
        let flows = |arc: Option<ArcId>| arc.is_some_and(|arc| self.network.flow(arc) > 0);
        // For each step, the starts of the links whose flow has reached its copy.
        let mut in_copy = PerStep::filled(Vec::new(), self.ends.len());
        for (index, ends) in self.ends.iter().enumerate() {
            if flows(ends.as_ref().map(|ends| ends.enter_copy)) {
                let step = StepId::new(index);
                in_copy[step].push(step);
            }
        }
        let mut previous = PerStep::filled(None, self.ends.len());
        for edge in &self.edges {
            let here = &mut in_copy[edge.from];
            if flows(edge.direct) {
                previous[edge.to] = Some(edge.from);
            } else if flows(edge.leave_copy) {
                previous[edge.to] = here.pop();
            }
            let staying = here.len() - self.network.flow(edge.within_copy) as usize;
            let moving = if staying == 0 { std::mem::take(here) } else { here.split_off(staying) };
            in_copy[edge.to].extend(moving);
        }
        debug_assert!(in_copy.iter().all(Vec::is_empty), "flow is conserved");
        previous
    }
}
