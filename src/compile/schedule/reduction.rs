//! The transitive reduction: a graph without the edges that others imply.
//!
//! An edge is implied if its start is an ancestor of another parent of its end. With `a → b → c`
//! and `a → c`, the last goes, since `a` is an ancestor of `b`.
//!
//! Ancestors are found for one batch of steps at a time. Each step of the batch gets a bit, and
//! the bits flow along the edges, as far as the batch's last child. Memory is thus linear. Time is
//! too where edges are short; at worst it is the graph's size times the number of batches.

use super::dag::{Dag, Edge, PerStep, Streams, previous_on_stream};
use crate::program::StepId;

const WORDS: usize = 8;
const BATCH: usize = 64 * WORDS;

/// A set of the steps of one batch.
type Bits = [u64; WORDS];

/// Each step's parents come out in order, except that the one before it in `chains` comes last.
/// `auto` breaks ties by that order.
pub(super) fn reduce(dag: &Dag, chains: &Streams) -> Dag {
    let mut edges = Vec::new();
    let mut scratch = Scratch { row_of: PerStep::filled(0, dag.len()), rows: Vec::new() };
    for first in (0..dag.len()).step_by(BATCH) {
        keep_edges_from(dag, first, &mut scratch, &mut edges);
    }
    let previous = previous_on_stream(chains);
    edges.sort_unstable_by_key(|&(from, to)| (to, previous[to] == Some(from), from));
    log::debug!("the transitive reduction keeps {} of {} edges", edges.len(), dag.edge_count());
    Dag::new(edges, dag.on_device.clone(), dag.cost.clone())
}

/// Each step's ancestors in the batch. Most steps have none, or just those of one parent, so steps
/// share rows. Row 0 is empty.
struct Scratch {
    row_of: PerStep<u32>,
    rows: Vec<Bits>,
}

/// Adds the edges that leave the batch which starts at `first`, unless others imply them.
fn keep_edges_from(dag: &Dag, first: usize, scratch: &mut Scratch, edges: &mut Vec<Edge>) {
    let Scratch { row_of, rows } = scratch;
    let batch = first..dag.len().min(first + BATCH);
    let children = batch.clone().filter_map(|step| dag.children(StepId::new(step)).last());
    let Some(last) = children.max() else { return };
    rows.clear();
    rows.push([0; WORDS]);
    for step in (first..=last.index()).map(StepId::new) {
        let parents = dag.parents(step);
        // The ancestors of the parents.
        let mut row = 0;
        for &parent in parents {
            let theirs = row_of[parent];
            if row == 0 {
                row = theirs;
            } else if theirs != 0 && theirs != row {
                let (a, b) = (&rows[row as usize], &rows[theirs as usize]);
                rows.push(std::array::from_fn(|word| a[word] | b[word]));
                row = rows.len() as u32 - 1;
            }
        }
        for &parent in parents {
            if !batch.contains(&parent.index()) {
                continue;
            }
            let (word, mask) = ((parent.index() - first) / 64, 1 << (parent.index() % 64));
            let mut bits = rows[row as usize];
            if bits[word] & mask == 0 {
                edges.push((parent, step));
                bits[word] |= mask;
                rows.push(bits);
                row = rows.len() as u32 - 1;
            }
        }
        row_of[step] = row;
    }
    // Later batches read these steps as parents that descend from none of theirs.
    row_of.0[first..=last.index()].fill(0);
}
