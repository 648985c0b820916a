//! The policies that look at the graph's shape alone.

pub(super) mod dfs;
pub(super) mod minimal;
pub(super) mod pinned;

use std::{cmp::Reverse, collections::BinaryHeap};

use super::dag::{Dag, Streams, stream_count};
use crate::program::{Backend, Program, StreamId};

pub(super) fn single(dag: &Dag) -> Streams {
    dag.on_device.iter().map(|on_device| on_device.then_some(StreamId(0))).collect()
}

pub(super) fn per_backend(program: &Program) -> Streams {
    let has_mixed = program.steps.iter().any(|step| step.backend == Backend::Mixed);
    let stream = |backend| match backend {
        Backend::Cpu => None,
        Backend::Mixed => Some(StreamId(0)),
        Backend::Gpu => Some(StreamId(has_mixed.into())),
    };
    program.steps.iter().map(|step| stream(step.backend)).collect()
}

/// Moves each stream past the cap, whole and heaviest first, onto the kept one with least work.
pub(super) fn fold(dag: &Dag, streams: &mut Streams, cap: usize) {
    let count = stream_count(streams);
    if count <= cap {
        return;
    }
    let mut work = vec![0.0; count];
    for step in dag.steps() {
        if let Some(stream) = streams[step] {
            work[stream.index()] += dag.cost[step];
        }
    }
    // The bits of numbers that are not negative sort as the numbers do.
    let entry = |work: f64, stream| Reverse((work.to_bits(), stream));
    let mut lightest: BinaryHeap<_> = (0..cap).map(|stream| entry(work[stream], stream)).collect();
    let mut surplus: Vec<usize> = (cap..count).collect();
    surplus.sort_by(|&a, &b| work[b].total_cmp(&work[a]));
    let mut target: Vec<usize> = (0..count).collect();
    for stream in surplus {
        if let Some(mut top) = lightest.peek_mut() {
            let Reverse((_, kept)) = *top;
            work[kept] += work[stream];
            target[stream] = kept;
            *top = entry(work[kept], kept);
        }
    }
    for stream in streams.iter_mut().flatten() {
        *stream = StreamId::new(target[stream.index()]);
    }
}
