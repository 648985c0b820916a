//! Pairs the streams of two plans so that the most steps stay where they are.
//!
//! This is the assignment problem on a sparse table, solved a row at a time by shortest augmenting
//! paths. Each row has a spare column of its own, which stands for leaving it unpaired.

use std::{cmp::Reverse, collections::BinaryHeap};

use foldhash::HashMap;

/// Visits for each entry of the table, past which the remaining rows take what is free. It keeps
/// the time near-linear; plans with the same streams need one visit an entry.
const EFFORT: usize = 200;

/// `shared[row]` has each column with the steps that the two share. Returns each row's column.
pub(super) fn best(shared: &[Vec<(usize, i64)>], columns: usize) -> Vec<Option<usize>> {
    let mut table = Table {
        shared,
        columns,
        paired: vec![None; shared.len()],
        owner: vec![None; columns + shared.len()],
        price: vec![0; columns + shared.len()],
        effort: EFFORT * (shared.iter().map(Vec::len).sum::<usize>() + 10_000),
    };
    for row in 0..shared.len() {
        table.add(row);
    }
    let real = |paired: Option<(usize, i64)>| Some(paired?.0).filter(|&column| column < columns);
    table.paired.into_iter().map(real).collect()
}

struct Table<'a> {
    shared: &'a [Vec<(usize, i64)>],
    columns: usize,
    /// Each row's column and weight: its best, by weight less price.
    paired: Vec<Option<(usize, i64)>>,
    owner: Vec<Option<usize>>,
    price: Vec<i64>,
    effort: usize,
}

impl Table<'_> {
    fn add(&mut self, new_row: usize) {
        // For each column reached: the weight given up on the way, and the row that would take it.
        let mut reached: HashMap<usize, (i64, usize, i64)> = HashMap::default();
        let mut queue = BinaryHeap::new();
        let mut visit = Some((new_row, 0));
        let (mut column, loss) = loop {
            if let Some((row, base)) = visit.take() {
                self.effort = self.effort.saturating_sub(self.shared[row].len());
                for &(column, weight) in self.shared[row].iter().chain([&(self.columns + row, 0)]) {
                    let loss = base + self.price[column] - weight;
                    if !reached.contains_key(&column) {
                        // Among equals, a free column ends the search; then the nearest comes first.
                        let is_taken = self.owner[column].is_some();
                        queue.push(Reverse((loss, is_taken, reached.len(), column, row, weight)));
                    }
                }
            }
            let Reverse((loss, _, _, column, row, weight)) =
                queue.pop().expect("the new row's spare column is free");
            if reached.contains_key(&column) {
                continue;
            }
            reached.insert(column, (loss, row, weight));
            let Some(owner) = self.owner[column] else { break (column, loss) };
            let held = self.paired[owner].filter(|_| self.effort > 0);
            visit = held.map(|(_, weight)| (owner, loss + weight - self.price[column]));
        };
        for (&column, &(nearer, ..)) in &reached {
            self.price[column] += loss - nearer;
        }
        loop {
            let (_, row, weight) = reached[&column];
            self.owner[column] = Some(row);
            match self.paired[row].replace((column, weight)) {
                Some((vacated, _)) => column = vacated,
                None => break,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::best;

    fn by_trying_all(rows: &[Vec<(usize, i64)>], taken: u32) -> i64 {
        let Some((row, rest)) = rows.split_first() else { return 0 };
        let free = row.iter().filter(|(column, _)| taken & 1 << column == 0);
        free.map(|(column, weight)| weight + by_trying_all(rest, taken | 1 << column))
            .fold(by_trying_all(rest, taken), i64::max)
    }

    #[test]
    fn equals_an_exhaustive_search() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (rows, columns) = (random.usize(0..7), random.usize(0..7));
            let mut entry = |column| random.bool().then(|| (column, random.i64(1..6)));
            let shared: Vec<Vec<_>> =
                (0..rows).map(|_| (0..columns).filter_map(&mut entry).collect()).collect();
            let (mut total, mut taken) = (0, vec![false; columns]);
            for (row, column) in shared.iter().zip(best(&shared, columns)) {
                let Some(column) = column else { continue };
                assert!(!std::mem::replace(&mut taken[column], true), "{shared:?}");
                total += row.iter().find(|entry| entry.0 == column).unwrap().1;
            }
            assert_eq!(total, by_trying_all(&shared, 0), "{shared:?}");
        }
    }
}
