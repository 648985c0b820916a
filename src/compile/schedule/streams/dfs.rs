//! Depth-first ready-set merging.
//!
//! A step's ready set is the streams whose latest holder is its ancestor. It takes the lowest, or
//! opens a new one. In the diamond `a → b → d`, `a → c → d`: `a` opens stream 0 and `b` takes it;
//! `c` finds none ready, as `b` is not its ancestor, and opens 1; `d` has both, and takes 0.

use crate::{
    compile::schedule::{
        clock::{Clock, Clocks},
        dag::{Dag, PerStep, Streams},
    },
    program::{StepId, StreamId},
};

/// Each step takes the lowest stream whose latest holder is its ancestor.
///
/// A ready set is a clock of holders. Taking a stream outdates its entry in every other set, so
/// no set is ever edited.
pub(in crate::compile::schedule) fn assign(dag: &Dag, roots: &[StepId]) -> Streams {
    let mut leads_to_device = dag.on_device.clone();
    for step in dag.steps().rev() {
        leads_to_device[step] |= dag.children(step).iter().any(|&child| leads_to_device[child]);
    }
    let mut unread: PerStep<usize> = dag.steps().map(|step| dag.children(step).len()).collect();
    let mut clocks = Clocks::new();
    let mut ready = PerStep::filled(Clock::EMPTY, dag.len());
    // For each stream, the time at which its latest holder took it.
    let mut holders = Vec::new();
    let mut streams = Streams::filled(None, dag.len());
    for (time, step) in (1..).zip(dag.depth_first(roots)) {
        if !leads_to_device[step] {
            continue;
        }
        clocks.collect_garbage(&mut ready);
        let mut set = Clock::EMPTY;
        for &parent in dag.parents(step) {
            set = clocks.merge(set, ready[parent]);
            unread[parent] -= 1;
            if unread[parent] == 0 {
                ready[parent] = Clock::EMPTY;
            }
        }
        let stream = match clocks.lowest_current(set, &holders) {
            Some(stream) => stream,
            None if dag.on_device[step] => {
                holders.push(time);
                holders.len() - 1
            }
            None => continue,
        };
        holders[stream] = time;
        streams[step] = dag.on_device[step].then(|| StreamId::new(stream));
        if unread[step] > 0 {
            ready[step] = clocks.set(set, stream, time);
        }
    }
    log::debug!("ready-set merging opens {} streams", holders.len());
    streams
}
