//! When each temporary is live in the time model, and when each arena holds the most.
//!
//! A temporary is live from its writer's start until its last reader ends, or until another is
//! written over it in place. So the peak is at most the arena, which must serve every timing.

use super::relations::Facts;
use crate::{
    Memory,
    program::{Place, Program, TensorId},
};

/// A time, and a rank among the events at that time, since steps may take none.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Moment(f64, usize);

pub(super) struct Lifetime {
    pub tensor: TensorId,
    from: Moment,
    until: Moment,
}

impl Lifetime {
    pub fn span(&self) -> [f64; 2] {
        [self.from.0, self.until.0]
    }
}

/// The first time at which an arena holds the most bytes.
pub(super) struct Peak {
    pub memory: Memory,
    pub bytes: u64,
    pub time: f64,
    /// The largest first.
    pub live: Vec<TensorId>,
}

/// Of each temporary that has bytes of its own.
pub(super) fn of_temporaries(Facts { relations, timeline, holders }: &Facts) -> Vec<Lifetime> {
    let program = relations.program;
    let mut positions = vec![usize::MAX; program.tensors.len()];
    let mut lifetimes: Vec<Lifetime> = Vec::new();
    for writer in program.step_ids() {
        let from = Moment(timeline.steps[writer.index()].start, 2 * writer.index() + 1);
        for tensor in program[writer].written() {
            if !matches!(program[tensor].place, Place::Arena(_)) || program[tensor].ty.bytes() == 0
            {
                continue;
            }
            let mut until = from;
            for user in relations.last_users(tensor) {
                let time = timeline.steps[user.index()];
                let rank = if time.finish > time.start { 0 } else { 2 * user.index() + 2 };
                if until < Moment(time.finish, rank) {
                    until = Moment(time.finish, rank);
                }
            }
            for holder in &holders[tensor.index()] {
                let earlier = &mut lifetimes[positions[holder.index()]];
                if from < earlier.until {
                    earlier.until = from;
                }
            }
            positions[tensor.index()] = lifetimes.len();
            lifetimes.push(Lifetime { tensor, from, until });
        }
    }
    lifetimes
}

/// For each arena that is used.
pub(super) fn peaks(program: &Program, lifetimes: &[Lifetime]) -> Vec<Peak> {
    Memory::ALL.into_iter().filter_map(|memory| peak(program, lifetimes, memory)).collect()
}

fn peak(program: &Program, lifetimes: &[Lifetime], memory: Memory) -> Option<Peak> {
    let size = |tensor: TensorId| program[tensor].ty.bytes();
    let in_arena = || lifetimes.iter().filter(|it| program[it.tensor].memory == memory);
    let mut changes = Vec::new();
    for lifetime in in_arena() {
        let bytes = i128::from(size(lifetime.tensor));
        changes.extend([(lifetime.from, bytes), (lifetime.until, -bytes)]);
    }
    // At one moment, bytes are freed before others are taken.
    changes.sort_unstable_by(|(a, one), (b, other)| {
        a.0.total_cmp(&b.0).then((a.1, one).cmp(&(b.1, other)))
    });
    let (mut held, mut most, mut moment) = (0, 0, None);
    for (at, change) in changes {
        held += change;
        if held > most {
            (most, moment) = (held, Some(at));
        }
    }
    let moment = moment?;
    let live = in_arena().filter(|it| it.from <= moment && moment < it.until);
    let mut live: Vec<TensorId> = live.map(|it| it.tensor).collect();
    live.sort_by_key(|&tensor| (std::cmp::Reverse(size(tensor)), tensor));
    Some(Peak { memory, bytes: most as u64, time: moment.0, live })
}
