//! Lays a graph out in columns from left to right, in time near-linear in what is drawn.
//!
//! Items get columns, then an order within each, then heights. All the long arrows from one item
//! share a line, which has a slot in each column that it crosses.

mod heights;
mod order;

use super::scene::Scene;

/// Columns crossed by all routed arrows together. The longest arrows past it go straight.
const ROUTING_BUDGET: usize = 400_000;

pub(super) struct Layout {
    /// Each item's slot has the item's own index.
    pub slots: Vec<Slot>,
    pub columns: usize,
    /// For each arrow, the slots that it passes through.
    pub routes: Vec<std::ops::Range<usize>>,
}

pub(super) struct Slot {
    pub column: usize,
    /// Of its middle. The topmost edge is at 0.
    pub y: f64,
    /// With the space around it.
    pub height: f64,
    /// Linked slots in the column before and the one after, with the worth of a straight link.
    links: [Vec<(usize, u32)>; 2],
}

impl Slot {
    pub fn leads_on(&self) -> bool {
        !self.links[RIGHT].is_empty()
    }
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub(super) fn lay_out(scene: &Scene, item_height: f64, line_height: f64) -> Layout {
    let columns = columns(scene);
    let slot = |column, height| Slot { column, y: 0.0, height, links: Default::default() };
    let mut slots: Vec<Slot> = columns.iter().map(|&column| slot(column, item_height)).collect();
    let link = |slots: &mut [Slot], from: usize, to: usize, worth| {
        slots[from].links[RIGHT].push((to, worth));
        slots[to].links[LEFT].push((from, worth));
    };

    let crossed: Vec<usize> =
        scene.arrows.iter().map(|arrow| columns[arrow.to] - columns[arrow.from] - 1).collect();
    let longest = longest_routed(crossed.clone());
    let mut reach = vec![0; scene.items.len()];
    for (arrow, &crossed) in scene.arrows.iter().zip(&crossed).filter(|it| *it.1 <= longest) {
        reach[arrow.from] = crossed.max(reach[arrow.from]);
    }
    let mut line_starts = Vec::with_capacity(reach.len());
    for (item, reach) in reach.into_iter().enumerate() {
        line_starts.push(slots.len());
        let mut from = item;
        for column in columns[item] + 1..=columns[item] + reach {
            let to = slots.len();
            slots.push(slot(column, line_height));
            link(&mut slots, from, to, if from == item { 2 } else { 12 });
            from = to;
        }
    }
    let mut routes = Vec::with_capacity(crossed.len());
    for (&arrow, crossed) in scene.arrows.iter().zip(crossed) {
        let start = line_starts[arrow.from];
        if crossed > longest {
            routes.push(start..start);
            continue;
        }
        routes.push(start..start + crossed);
        let (from, worth) = match (crossed, scene.stays_on_stream(arrow)) {
            (0, true) => (arrow.from, 8),
            (0, false) => (arrow.from, 3),
            (_, stays) => (start + crossed - 1, 1 + u32::from(stays)),
        };
        link(&mut slots, from, arrow.to, worth);
    }

    let order = order::untangle(&slots);
    heights::place(&mut slots, &order);
    Layout { slots, columns: order.len(), routes }
}

/// Each item goes as far left as it can, but a chain that starts from nothing ends by its reader.
fn columns(scene: &Scene) -> Vec<usize> {
    let mut columns = vec![0; scene.items.len()];
    let mut incoming = vec![0; scene.items.len()];
    let mut targets = vec![Vec::new(); scene.items.len()];
    // Arrows come in a topological order of their ends.
    for arrow in &scene.arrows {
        columns[arrow.to] = columns[arrow.to].max(columns[arrow.from] + 1);
        incoming[arrow.to] += 1;
        targets[arrow.from].push(arrow.to);
    }
    let mut is_lead_in: Vec<bool> = incoming.iter().map(|&count| count == 0).collect();
    for arrow in &scene.arrows {
        is_lead_in[arrow.to] =
            incoming[arrow.to] == 1 && is_lead_in[arrow.from] && targets[arrow.from].len() == 1;
    }
    for item in scene.arrows.iter().rev().map(|arrow| arrow.from) {
        if let Some(nearest) = targets[item].iter().map(|&target| columns[target]).min()
            && is_lead_in[item]
        {
            columns[item] = nearest - 1;
        }
    }
    columns
}

/// The most columns that an arrow may cross and still be routed.
fn longest_routed(mut crossed: Vec<usize>) -> usize {
    crossed.sort_unstable();
    let mut total = 0;
    let over = crossed.into_iter().find(|columns| {
        total += columns;
        total > ROUTING_BUDGET
    });
    over.map_or(usize::MAX, |columns| columns - 1)
}

/// Each slot's place within its column.
fn positions(order: &[Vec<usize>], slots: usize) -> Vec<usize> {
    let mut positions = vec![0; slots];
    for (position, &slot) in order.iter().flat_map(|column| column.iter().enumerate()) {
        positions[slot] = position;
    }
    positions
}
