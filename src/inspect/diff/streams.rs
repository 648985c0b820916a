//! Which steps changed stream, or their place on it.

use std::collections::BTreeMap;

use super::{Changes, matching};
use crate::{
    inspect::{
        relations::Relations,
        words::{Name, lane},
    },
    program::{Program, StepId, StreamId},
};

/// `pairs` has the steps that both plans have, in the new plan's order. Returns, for each old
/// stream, the new one that continues it.
pub(super) fn compare(
    old: &Program,
    new: &Program,
    pairs: &[(StepId, StepId)],
    changes: &mut Changes,
) -> Vec<Option<usize>> {
    let mut shared = vec![BTreeMap::new(); old.streams as usize];
    for &(was, is) in pairs {
        if let (Some(from), Some(to)) = (old[was].stream, new[is].stream) {
            *shared[from.index()].entry(to.index()).or_insert(0) += 1;
        }
    }
    // Among pairings that move equally few steps, the one that keeps the most numbers is clearest.
    let step_weight = i64::from(old.streams) + 1;
    let weigh = |(from, row): (usize, BTreeMap<usize, i64>)| {
        row.into_iter()
            .map(|(to, steps)| (to, steps * step_weight + i64::from(from == to)))
            .collect()
    };
    let shared: Vec<Vec<_>> = shared.into_iter().enumerate().map(weigh).collect();
    let successors = matching::best(&shared, new.streams as usize);

    let relations = Relations::new(new);
    let position = |id: StepId| match relations.previous(id) {
        Some(previous) => format!(", after {}", Name(&new[previous].name)),
        None if new[id].stream.is_some() => ", first".to_owned(),
        None => String::new(),
    };
    let mut stayed = vec![Vec::new(); new.streams as usize];
    for &(was, is) in pairs {
        let (from, to) = (old[was].stream, new[is].stream);
        match (from, to) {
            (None, None) => {}
            (Some(from), Some(to)) if successors[from.index()] == Some(to.index()) => {
                stayed[to.index()].push((was, is));
            }
            _ => {
                // Numbers mean nothing across plans, so two different streams may have the same.
                let route = match from == to {
                    true => "to another stream".to_owned(),
                    false => format!("{} -> {}", lane(from), lane(to)),
                };
                changes.add("moved", &new[is].name, format!("{route}{}", position(is)));
            }
        }
    }
    for (stream, steps) in stayed.iter().enumerate() {
        for is in out_of_order(steps) {
            let stream = lane(Some(StreamId::new(stream)));
            changes.add("reordered", &new[is].name, format!("on {stream}{}", position(is)));
        }
    }
    successors
}

/// The fewest steps without which the rest keep their order: those off a longest rising run.
fn out_of_order(steps: &[(StepId, StepId)]) -> Vec<StepId> {
    let mut ends: Vec<usize> = Vec::new();
    let mut before = Vec::with_capacity(steps.len());
    for (position, step) in steps.iter().enumerate() {
        let length = ends.partition_point(|&end| steps[end].0 < step.0);
        before.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = position,
            None => ends.push(position),
        }
    }
    let mut keeps_order = vec![false; steps.len()];
    for position in std::iter::successors(ends.last().copied(), |&position| before[position]) {
        keeps_order[position] = true;
    }
    steps.iter().zip(keeps_order).filter(|(_, kept)| !kept).map(|(step, _)| step.1).collect()
}
