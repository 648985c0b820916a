//! Wraps a long, flat drawing into rows. Arrows turn back through the gap between two rows:
//!
//! ```text
//! a ─► b ─► c ─┐
//! ┌────────────┘
//! └► d ─► e
//! ```

use std::collections::BTreeMap;

use super::marks::MARGIN;
use crate::inspect::picture::layout::{Layout, Slot};

/// Between the lines that turn side by side.
const SPACING: f64 = 7.0;
/// How much longer a row may be to spare one such line.
const WORTH_OF_A_LINE: f64 = 30.0;

/// Where the arrows from one slot go down, run back, and go down again.
pub(super) struct Turn {
    pub right: f64,
    pub y: f64,
    pub left: f64,
}

/// By slot.
pub(super) type Turns = BTreeMap<usize, Turn>;

/// Moves the slots, and the columns' left and right `edges`.
pub(super) fn wrap(layout: &mut Layout, edges: &mut [(f64, f64)], rows: usize) -> Turns {
    let mut turns = Turns::new();
    if rows == 1 || edges.len() < rows {
        return turns;
    }
    let (mut first, mut left, mut top) = (0, MARGIN, 0.0);
    for last in last_columns(layout, edges, rows) {
        let across = left - edges[first].0;
        for edge in &mut edges[first..=last] {
            *edge = (edge.0 + across, edge.1 + across);
        }
        let is_in_row = |slot: &&mut Slot| (first..=last).contains(&slot.column);
        let tops = layout.slots.iter_mut().filter(is_in_row).map(|it| it.y - it.height / 2.0);
        let down = top - tops.fold(f64::INFINITY, f64::min);
        for slot in layout.slots.iter_mut().filter(is_in_row) {
            slot.y += down;
            top = f64::max(top, slot.y + slot.height / 2.0);
        }
        // The lowest line takes the inside of the turn, so that none cross.
        let mut lines: Vec<usize> = leaving(layout, last).collect();
        lines.sort_by(|&a, &b| layout.slots[b].y.total_cmp(&layout.slots[a].y));
        let mut inset = 0.0;
        for slot in lines {
            let right = edges[last].1 + MARGIN + inset;
            turns.insert(slot, Turn { right, y: top + SPACING + inset, left: MARGIN + inset });
            inset += SPACING;
        }
        (first, left, top) = (last + 1, 2.0 * MARGIN + inset, top + SPACING + inset);
    }
    turns
}

fn leaving(layout: &Layout, column: usize) -> impl Iterator<Item = usize> {
    let leaves = move |slot: &Slot| slot.column == column && slot.leads_on();
    (0..layout.slots.len()).filter(move |&slot| leaves(&layout.slots[slot]))
}

/// Of each row. Rows are about equally long, and end where few lines go on.
fn last_columns(layout: &Layout, edges: &[(f64, f64)], rows: usize) -> Vec<usize> {
    let end = edges.len() - 1;
    let mut lasts: Vec<usize> = (1..rows)
        .filter_map(|row| {
            let even = edges[end].1 * row as f64 / rows as f64;
            (0..end).min_by_key(|&column| {
                let lines = leaving(layout, column).count() as f64;
                ((edges[column].1 - even).abs() + WORTH_OF_A_LINE * lines) as u64
            })
        })
        .chain([end])
        .collect();
    lasts.sort_unstable();
    lasts.dedup();
    lasts
}
