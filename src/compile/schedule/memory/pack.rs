//! Packs one arena towards its floor.
//!
//! Blocks take the lowest safe offset, largest first. Those that end up above the floor are
//! promoted and all are placed again, until the floor is reached or the budget is spent.

use super::conflicts::Conflicts;

/// Visits to neighbours that the search may spend, and the most attempts.
const BUDGET: usize = 4_000_000;
const ATTEMPTS: usize = 1000;
const UNPLACED: u64 = u64::MAX;

/// Each block's offset.
pub(super) fn pack(conflicts: &Conflicts) -> Vec<u64> {
    let bytes = &conflicts.bytes;
    let height = |offsets: &[u64]| offsets.iter().zip(bytes).map(|(at, size)| at + size).max();
    let floor = conflicts.floor();
    let pass_cost: usize =
        (0..bytes.len()).map(|block| 4 + conflicts.neighbours(block).len()).sum();
    let mut priority: Vec<f64> = bytes.iter().map(|&bytes| bytes as f64).collect();
    let mut best = first_fit(conflicts, &priority);
    let mut latest = best.clone();
    let mut noise = 0u32;
    for attempt in 1..ATTEMPTS.min(BUDGET / pass_cost.max(1)) {
        let Some(to_beat) = height(&best) else { break };
        if floor.is_some_and(|floor| to_beat <= floor) {
            break;
        }
        // Attempts take turns at aiming for the floor and for any gain at all.
        let goal = match floor {
            Some(floor) if attempt % 2 == 0 => floor,
            _ => to_beat - 1,
        };
        for block in (0..bytes.len()).filter(|&block| latest[block] + bytes[block] > goal) {
            // Unequal promotions keep two blocks from trading places for ever.
            noise = noise.wrapping_add(0x9e37_79b9);
            priority[block] *= 1.0 + f64::from(noise) / f64::from(u32::MAX);
        }
        latest = first_fit(conflicts, &priority);
        if height(&latest) < Some(to_beat) {
            best.clone_from(&latest);
        }
    }
    log::debug!("packed into {} bytes", height(&best).unwrap_or(0));
    debug_assert!(height(&best).unwrap_or(0) >= floor.unwrap_or(0));
    best
}

fn first_fit(conflicts: &Conflicts, priority: &[f64]) -> Vec<u64> {
    let mut turns: Vec<usize> = (0..priority.len()).collect();
    turns.sort_by(|&a, &b| priority[b].total_cmp(&priority[a]));
    let mut offsets = vec![UNPLACED; priority.len()];
    let mut taken = Vec::new();
    for block in turns {
        offsets[block] = lowest_gap(conflicts, &offsets, block, &mut taken);
    }
    offsets
}

/// Moves each block that overlaps a neighbour to a place below `height` where it overlaps none, if
/// there is one. Every overlap that goes is an order that need not be enforced.
pub(super) fn spread(conflicts: &Conflicts, offsets: &mut [u64], height: u64) {
    let mut taken = Vec::new();
    for block in (0..offsets.len()).rev() {
        let offset = lowest_gap(conflicts, offsets, block, &mut taken);
        if offset + conflicts.bytes[block] <= height {
            offsets[block] = offset;
        }
    }
}

fn lowest_gap(
    conflicts: &Conflicts,
    offsets: &[u64],
    block: usize,
    taken: &mut Vec<(u64, u64)>,
) -> u64 {
    let placed = conflicts.neighbours(block).filter(|&neighbour| offsets[neighbour] != UNPLACED);
    taken.clear();
    taken
        .extend(placed.map(|neighbour| {
            (offsets[neighbour], offsets[neighbour] + conflicts.bytes[neighbour])
        }));
    taken.sort_unstable_by_key(|&(start, _)| start);
    let mut offset = 0;
    for &(start, end) in taken.iter() {
        if offset + conflicts.bytes[block] <= start {
            break;
        }
        offset = offset.max(end);
    }
    offset
}
