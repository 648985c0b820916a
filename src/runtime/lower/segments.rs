//! Finds the stretches of device steps that can each become one CUDA graph.
//!
//! Steps that cannot be replayed are barriers. Steps with the same barriers before them and the
//! same barriers after them form a segment. Along any path the first set only grows and the second
//! only shrinks, so segments form no cycle, and joining one never delays or holds up a barrier.
//!
//! ```text
//! upload ─► a ─► b ─► download      a, b:  after {upload}, before {download}
//!           └──► c                  c:     after {upload}, before {}
//! ```
//!
//! Here `a` and `b` are one segment. With `c` in it, the download would wait for `c`.
//!
//! A graph runs whole, and at one priority. So a segment is cut where the condition or the priority
//! changes, and its pieces are numbered along each path, which keeps them from forming a cycle.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::StepTraits;
use crate::program::{Program, StepId};

/// Sets of barriers take a bit for each, so their number is bounded.
const MOST_BARRIERS: usize = 2048;

/// For each step in a segment, the segment's first step.
pub(super) fn find(
    program: &Program,
    parents: &[Vec<StepId>],
    traits: &[StepTraits],
) -> Vec<Option<StepId>> {
    let barriers = traits.iter().filter(|step| !step.replayable).count();
    if barriers == traits.len() {
        return vec![None; traits.len()];
    }
    if barriers > MOST_BARRIERS {
        log::warn!("launching on streams: more than {MOST_BARRIERS} steps cannot be replayed");
        return vec![None; traits.len()];
    }
    let mut sets = Sets::default();
    let mut own = Vec::with_capacity(traits.len());
    let mut next_bit = 0;
    for step in traits {
        let mut set = FixedBitSet::with_capacity(barriers);
        if !step.replayable {
            set.insert(next_bit);
            next_bit += 1;
        }
        own.push(sets.intern(set));
    }

    let (mut before, mut after) = (own.clone(), own);
    for (step, parents) in parents.iter().enumerate() {
        for parent in parents {
            before[step] = sets.union(before[step], before[parent.index()]);
        }
    }
    for (step, parents) in parents.iter().enumerate().rev() {
        for parent in parents {
            after[parent.index()] = sets.union(after[parent.index()], after[step]);
        }
    }
    let mut firsts = HashMap::default();
    let mut segment_of = vec![None; traits.len()];
    let mut pieces = vec![0u32; traits.len()];
    let barriers_of = |step: usize| (before[step], after[step]);
    let manner = |step: usize| (program.steps[step].when(), program.steps[step].priority);
    for step in (0..traits.len()).filter(|&step| traits[step].replayable) {
        for parent in parents[step].iter().map(|parent| parent.index()) {
            if traits[parent].replayable && barriers_of(parent) == barriers_of(step) {
                let piece = pieces[parent] + u32::from(manner(parent) != manner(step));
                pieces[step] = pieces[step].max(piece);
            }
        }
        let key = (barriers_of(step), manner(step), pieces[step]);
        segment_of[step] = Some(*firsts.entry(key).or_insert(StepId::new(step)));
    }
    segment_of
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SetId(usize);

/// Keeps one copy of each set, since most steps share theirs.
#[derive(Default)]
struct Sets {
    sets: Vec<FixedBitSet>,
    ids: HashMap<FixedBitSet, SetId>,
}

impl Sets {
    fn intern(&mut self, set: FixedBitSet) -> SetId {
        *self.ids.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            SetId(self.sets.len() - 1)
        })
    }

    fn union(&mut self, a: SetId, b: SetId) -> SetId {
        if a == b { a } else { self.intern(&self.sets[a.0] | &self.sets[b.0]) }
    }
}
