//! Keeps less urgent work off the path of more urgent work.
//!
//! A stream runs its steps in turn, also from one iteration to the next. So `auto` gives each
//! priority streams of its own, and schedules it as if the others took no time. Under every policy,
//! urgent steps are issued first.

use std::cmp::Reverse;

use super::{
    auto::{self, Choice},
    dag::{Dag, PerStep, Streams, stream_count},
};
use crate::program::{Program, StepId, StreamId};

/// As [`auto::choose`]. With fewer streams than priorities, the least urgent share the last one.
pub(super) fn choose_by_priority(program: &Program, dag: &Dag, cap: usize) -> Choice {
    let priorities = inherited(program, dag);
    let mut levels: Vec<i8> =
        dag.steps().filter(|&step| dag.on_device[step]).map(|step| priorities[step]).collect();
    levels.sort_unstable_by_key(|&priority| Reverse(priority));
    levels.dedup();
    levels.truncate(cap);
    if levels.len() < 2 {
        return auto::choose(program, dag, cap);
    }
    let level_of = |step: StepId| {
        levels.iter().position(|&level| level <= priorities[step]).unwrap_or(levels.len() - 1)
    };

    let streams = Streams::filled(None, dag.len());
    let mut all = Choice { order: Vec::new(), streams, waits: Vec::new() };
    for level in 0..levels.len() {
        let is_member = |step: StepId| level_of(step) == level;
        let mut alone = dag.clone();
        for step in dag.steps().filter(|&step| !is_member(step)) {
            (alone.on_device[step], alone.cost[step]) = (false, 0.0);
        }
        let used = stream_count(&all.streams);
        let choice = auto::choose(program, &alone, cap - used - (levels.len() - 1 - level));
        for step in choice.order.into_iter().filter(|&step| is_member(step)) {
            all.order.push(step);
            all.streams[step] = choice.streams[step].map(|it| StreamId::new(used + it.index()));
        }
        let waits = choice.waits.into_iter();
        all.waits.extend(waits.filter(|&(early, late)| is_member(early) && is_member(late)));
    }
    all
}

/// The steps with the most urgent first, unless they stand so already.
pub(super) fn urgent_first(program: &Program, dag: &Dag) -> Option<Vec<StepId>> {
    let priorities = inherited(program, dag);
    if priorities.is_sorted_by_key(|&priority| Reverse(priority)) {
        return None;
    }
    let mut order: Vec<StepId> = dag.steps().collect();
    order.sort_by_key(|&step| Reverse(priorities[step]));
    Some(order)
}

/// A cap on memory can make an urgent step wait for another, which must then keep up with it.
fn inherited(program: &Program, dag: &Dag) -> PerStep<i8> {
    let mut priorities: PerStep<i8> = program.steps.iter().map(|step| step.priority()).collect();
    for step in dag.steps().rev() {
        for &parent in dag.parents(step) {
            priorities[parent] = priorities[parent].max(priorities[step]);
        }
    }
    priorities
}
