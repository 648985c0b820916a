//! Packs one arena towards its floor: greedy passes at any size, then an exact search.
//!
//! `docs/memory.md` has the method. Nothing here knows of steps or tensors.

mod budget;
mod first_fit;
mod floor;
mod greedy;
mod levels;
mod noise;
mod problem;
mod search;
mod waiting;

pub use budget::Effort;
use budget::Excess;
pub use first_fit::Conflicts;
use floor::Floor;
pub use floor::MOST_BLOCKS as MOST_BLOCKS_FOR_FLOOR;
use greedy::{Greedy, RECIPES};
use noise::Noise;
pub use problem::{Item, Problem};
use search::Search;

/// The work between two reports of progress: about a second.
const REPORT_AFTER: u64 = 400_000_000;

/// A problem, and its best packing so far.
pub struct Packer {
    pub problem: Problem,
    floor: Floor,
    /// No packing is lower. It starts at the floor, and rises as the search refutes sizes.
    pub least: u64,
    pub offsets: Vec<u64>,
    /// `u64::MAX` until there are offsets.
    pub height: u64,
    greedy: Greedy,
    conflicts: Option<Conflicts>,
    has_tried_first_fit: bool,
}

impl Packer {
    /// The problem has at least one block.
    pub fn new(problem: Problem) -> Self {
        let floor = Floor::of(&problem);
        let (least, greedy) = (floor.bytes, Greedy::new(&problem));
        Self {
            problem,
            floor,
            least,
            offsets: Vec::new(),
            height: u64::MAX,
            greedy,
            conflicts: None,
            has_tried_first_fit: false,
        }
    }

    /// Keeps a packing if it is the lowest so far.
    fn offer(&mut self, offsets: &[u64]) {
        let height = self.problem.height(offsets);
        if height < self.height || self.offsets.is_empty() {
            self.height = height;
            offsets.clone_into(&mut self.offsets);
        }
    }

    /// Lowers the packing until it is at `goal`, is proved least, or `effort` is spent. A long
    /// search calls `report` with the height so far and the percentage of its work that is done,
    /// which is 0 during the greedy passes before it.
    pub fn improve(&mut self, effort: Effort, goal: u64, report: &dyn Fn(u64, u64)) {
        if self.offsets.is_empty() {
            self.conflicts = Conflicts::new(&self.problem);
            if let Some(conflicts) = &self.conflicts {
                self.offer(&conflicts.largest_first(&self.problem));
                self.has_tried_first_fit = true;
            }
        }
        let mut reported = self.greedy.work;
        while self.wants_pass(effort, goal) {
            if self.greedy.work > reported + REPORT_AFTER {
                reported = self.greedy.work;
                report(self.height, 0);
            }
            let floor = self.floor.is_heaviest.then_some(self.least);
            let offsets = self.greedy.pass(&self.problem, floor);
            self.offer(&offsets);
            if self.greedy.passes >= RECIPES as u64
                && !self.has_tried_first_fit
                && budget::allows_slow_first_fit(effort, self.excess(), &self.problem)
            {
                self.has_tried_first_fit = true;
                self.offer(&first_fit::largest_first_in_one_lane(&self.problem));
            }
        }
        log::debug!(
            "{} passes put {} blocks on {} lanes in {} bytes, over a floor of {}{}",
            self.greedy.passes,
            self.problem.len(),
            self.problem.lanes.len(),
            self.height,
            self.floor.bytes,
            if self.floor.is_heaviest { "" } else { " or more" },
        );
        if self.is_above(goal) {
            self.search(effort, goal, report);
        }
        // It would give the same result again, so it has one turn.
        if self.is_above(goal)
            && effort >= Effort::Trial
            && let Some(conflicts) = self.conflicts.take()
        {
            let floor = self.floor.is_heaviest.then_some(self.floor.bytes);
            self.offer(&conflicts.with_promotions(&self.problem, floor, goal.max(self.least)));
        }
    }

    /// Raises `least` to `height`, if a brief search refutes all below.
    pub fn try_to_prove(&mut self, height: u64) {
        const BUDGET: u64 = 3_000_000;
        if height <= self.least || self.problem.len().pow(2) as u64 > BUDGET / 16 {
            return;
        }
        let start = self.greedy.pass(&self.problem, None);
        let mut search = Search::new(&self.problem, &start);
        while search.work < BUDGET && self.problem.height(&search.offsets) >= height {
            if search.run(&self.problem, &self.floor.blocks, height - 1, BUDGET) {
                self.least = height;
                return;
            }
        }
    }

    fn is_above(&self, goal: u64) -> bool {
        self.offsets.is_empty() || self.height > goal.max(self.least)
    }

    fn wants_pass(&self, effort: Effort, goal: u64) -> bool {
        let Greedy { passes, work, .. } = self.greedy;
        self.is_above(goal)
            && (passes == 0
                || budget::allows_pass(effort, self.excess(), &self.problem, passes, work))
    }

    fn excess(&self) -> Excess {
        let bytes = (self.height - self.least) as f64;
        Excess {
            share: bytes / self.least as f64,
            units: bytes / self.problem.least_alignment() as f64,
            is_certain: self.floor.is_heaviest,
        }
    }

    fn search(&mut self, effort: Effort, goal: u64, report: &dyn Fn(u64, u64)) {
        let (excess, grain) = (self.excess(), self.problem.grain());
        if budget::for_search(effort, excess, &self.problem, 1) == 0 {
            return;
        }
        let mut search = Search::new(&self.problem, &self.offsets);
        self.offer(&search.offsets);
        let (mut noise, mut reported) = (Noise::default(), 0);
        while self.is_above(goal)
            && let Some(blocks) = search.blocks_at_stake()
        {
            let budget = budget::for_search(effort, excess, &self.problem, blocks);
            // A run that places every block needs this much.
            if search.work + 4 * (blocks as u64).pow(2) > budget {
                break;
            }
            if search.work > reported + REPORT_AFTER {
                reported = search.work;
                report(self.height, 100 * search.work / budget);
            }
            let target = self.next_target(goal, &mut noise) / grain * grain;
            if search.run(&self.problem, &self.floor.blocks, target, budget) {
                self.least = target + grain;
            }
            self.offer(&search.offsets);
        }
        log::debug!("{} units of search leave {} bytes", search.work, self.height);
        debug_assert!(self.least <= self.height);
    }

    /// The floor is often easier to reach than a size just above it, since it leaves fewer choices.
    fn next_target(&self, goal: u64, noise: &mut Noise) -> u64 {
        if goal > self.least {
            return noise.choose(&[goal, goal, self.least]);
        }
        let divisor = noise.choose(&[1, 1, 1, 1, 3, 8, 24, u64::MAX]);
        self.height - (self.height - self.least).div_ceil(divisor)
    }
}
