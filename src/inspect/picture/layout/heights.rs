//! Gives slots their heights, so that streams and long arrows run straight.

use std::collections::BTreeMap;

use super::{LEFT, RIGHT, Slot, positions};

/// Branches of a fork or join, up to which one of them is kept level with it.
const WIDEST_ALIGNED: usize = 3;
const ROUNDS: usize = 60;
/// How much of its distance from the middle a row gives up in a round, lest a long graph drift.
const GRAVITY: f64 = 0.1;

/// Slots in neighbouring columns that are kept level.
#[derive(Clone, Default)]
struct Row {
    /// The rows that it must stay above, and by how much.
    below: Vec<(usize, f64)>,
    /// The rows that it has links to.
    linked: Vec<usize>,
}

impl Row {
    /// The mean height of the rows that it has links to.
    fn pull(&self, heights: &[f64]) -> Option<f64> {
        let sum: f64 = self.linked.iter().map(|&other| heights[other]).sum();
        (!self.linked.is_empty()).then(|| sum / self.linked.len() as f64)
    }
}

pub(super) fn place(slots: &mut [Slot], order: &[Vec<usize>]) {
    let (row_of, count) = align(slots, order);
    let mut rows = vec![Row::default(); count];
    for pair in order.iter().flat_map(|column| column.windows(2)) {
        let gap = (slots[pair[0]].height + slots[pair[1]].height) / 2.0;
        rows[row_of[pair[0]]].below.push((row_of[pair[1]], gap));
    }
    for (slot, &row) in slots.iter().zip(&row_of) {
        let linked = slot.links.iter().flatten().map(|link| row_of[link.0]);
        rows[row].linked.extend(linked.filter(|&other| other != row));
    }
    for row in &mut rows {
        row.below.dedup();
    }

    let downwards = downwards(&rows);
    let mut heights = separate(&rows, &downwards, vec![0.0; count]);
    for _ in 0..ROUNDS {
        let wish = |(row, &own): (&Row, &f64)| {
            (own + row.pull(&heights).unwrap_or(own)) / 2.0 * (1.0 - GRAVITY)
        };
        heights = separate(&rows, &downwards, rows.iter().zip(&heights).map(wish).collect());
    }
    close_gaps(&rows, &downwards, &mut heights);
    let tops = slots.iter().zip(&row_of).map(|(slot, &row)| heights[row] - slot.height / 2.0);
    let top = tops.fold(f64::INFINITY, f64::min);
    for (slot, row) in slots.iter_mut().zip(row_of) {
        slot.y = (heights[row] - top).round();
    }
}

/// Joins slots into rows. Between two columns it takes the links of most worth that neither cross
/// nor share a slot; rows then never cross, so they have an order from top to bottom.
fn align(slots: &[Slot], order: &[Vec<usize>]) -> (Vec<usize>, usize) {
    let positions = positions(order, slots.len());
    let (mut row_of, mut count) = (vec![usize::MAX; slots.len()], 0);
    for (index, column) in order.iter().enumerate() {
        // A link, and the one before it in the best set that it ends.
        let mut chosen: Vec<(usize, usize, Option<usize>)> = Vec::new();
        // By the last left position: the best set's worth and last link. Worth rises with position.
        let mut best: BTreeMap<usize, (u64, usize)> = BTreeMap::new();
        for (place, &slot) in column.iter().enumerate() {
            let mut links = slots[slot].links[LEFT].clone();
            links.sort_unstable_by_key(|link| std::cmp::Reverse(positions[link.0]));
            // A wide fork or join, or a fork at the start, stays free to face its branches' middle.
            let joined = links.len();
            links.retain(|&(from, _)| {
                let forked = slots[from].links[RIGHT].len();
                let widest = if slots[from].links[LEFT].is_empty() { 1 } else { WIDEST_ALIGNED };
                forked <= widest && joined <= WIDEST_ALIGNED
            });
            for (from, worth) in links {
                let at = positions[from];
                // Among equals, the link whose ends lie at like places in their columns.
                let off_centre =
                    (2 * at + column.len()).abs_diff(2 * place + order[index - 1].len());
                let before = best.range(..at).next_back().map(|(_, &set)| set);
                let total =
                    before.map_or(0, |set| set.0) + (u64::from(worth) << 24) - off_centre as u64;
                if best.range(..=at).next_back().is_some_and(|(_, set)| set.0 >= total) {
                    continue;
                }
                while let Some((&beaten, _)) =
                    best.range(at..).next().filter(|(_, set)| set.0 <= total)
                {
                    best.remove(&beaten);
                }
                best.insert(at, (total, chosen.len()));
                chosen.push((from, slot, before.map(|set| set.1)));
            }
        }
        let last = best.last_key_value().map(|(_, set)| set.1);
        for link in std::iter::successors(last, |&link| chosen[link].2) {
            row_of[chosen[link].1] = row_of[chosen[link].0];
        }
        for &slot in column {
            if row_of[slot] == usize::MAX {
                (row_of[slot], count) = (count, count + 1);
            }
        }
    }
    (row_of, count)
}

/// The rows, each before those below it.
fn downwards(rows: &[Row]) -> Vec<usize> {
    let mut above = vec![0; rows.len()];
    for &(lower, _) in rows.iter().flat_map(|row| &row.below) {
        above[lower] += 1;
    }
    let mut sorted: Vec<usize> = (0..rows.len()).filter(|&row| above[row] == 0).collect();
    let mut done = 0;
    while let Some(&row) = sorted.get(done) {
        done += 1;
        for &(lower, _) in &rows[row].below {
            above[lower] -= 1;
            sorted.extend((above[lower] == 0).then_some(lower));
        }
    }
    sorted
}

/// Heights near `wishes` at which nothing overlaps: the mean of pushing down and pushing up.
fn separate(rows: &[Row], downwards: &[usize], wishes: Vec<f64>) -> Vec<f64> {
    let (mut down, mut up) = (wishes.clone(), wishes);
    for &row in downwards {
        for &(lower, gap) in &rows[row].below {
            down[lower] = down[lower].max(down[row] + gap);
        }
    }
    for &row in downwards.iter().rev() {
        for &(lower, gap) in &rows[row].below {
            up[row] = up[row].min(up[lower] - gap);
        }
    }
    down.into_iter().zip(up).map(|(down, up)| (down + up) / 2.0).collect()
}

/// Pushing leaves gaps, which each row closes as far as its neighbours let it.
fn close_gaps(rows: &[Row], downwards: &[usize], heights: &mut [f64]) {
    let mut above = vec![Vec::new(); rows.len()];
    for (upper, row) in rows.iter().enumerate() {
        for &(lower, gap) in &row.below {
            above[lower].push((upper, gap));
        }
    }
    for _ in 0..ROUNDS / 6 {
        for &row in downwards.iter().chain(downwards.iter().rev()) {
            let least =
                above[row].iter().map(|&(it, gap)| heights[it] + gap).fold(f64::MIN, f64::max);
            let most =
                rows[row].below.iter().map(|&(it, gap)| heights[it] - gap).fold(f64::MAX, f64::min);
            heights[row] = rows[row].pull(heights).unwrap_or(0.0).max(least).min(most);
        }
    }
}
