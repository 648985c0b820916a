//! Vector clocks that share structure.
//!
//! A clock maps each chain of steps to the latest of them that is known to have finished. A graph
//! can have as many chains as steps, so a clock is an immutable trie, and one that differs little
//! from another costs only that difference. With two chains to a leaf, setting chain 3 to 9 makes
//! one leaf and one branch:
//!
//! ```text
//! before = branch(a, b)     a = leaf[5, 7]     chains 0 and 1, shared
//!                           b = leaf[0, 4]     chains 2 and 3
//! after  = branch(a, c)     c = leaf[0, 9]
//! ```
//!
//! A wide graph makes tens of millions of nodes, so they lie in one arena, oldest first, and a
//! mark-and-compact collector frees them.

use fixedbitset::FixedBitSet;

const LEAF_BITS: u32 = 4;
const BRANCH_BITS: u32 = 3;
const BRANCHES: usize = 1 << BRANCH_BITS;
const HEIGHT_BITS: u32 = 4;
const MEMO_BITS: u32 = 14;
/// The fewest nodes that are made between two collections.
const COLLECT_AFTER: usize = 1 << 12;

/// A node's index in the arena, then its height, so that older clocks compare as less.
/// Times count from 1; a chain with no entry reads 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Clock(u32);

impl Clock {
    /// The arena's first node, a leaf of zeros.
    pub const EMPTY: Self = Self(0);

    fn new(index: usize, height: u32) -> Self {
        assert!(index >> (u32::BITS - HEIGHT_BITS) == 0, "the clocks' arena is full");
        Self((index as u32) << HEIGHT_BITS | height)
    }

    fn index(self) -> usize {
        (self.0 >> HEIGHT_BITS) as usize
    }

    /// 0 for a leaf. A child may be more than one lower than its branch.
    fn height(self) -> u32 {
        self.0 % (1 << HEIGHT_BITS)
    }
}

/// A node of this height spans `1 << span_bits(height)` chains.
fn span_bits(height: u32) -> u32 {
    LEAF_BITS + BRANCH_BITS * height
}

/// A leaf's times, or a branch's children and then zeros.
type Node = [u32; 1 << LEAF_BITS];

/// The arena that clocks are made in.
pub(super) struct Clocks {
    nodes: Vec<Node>,
    /// For each node, how many were made before it. Unlike its index, this survives a collection.
    serials: Vec<u64>,
    made: u64,
    /// The nodes below which no entry is its chain's latest; see [`Self::lowest_current`].
    stale: FixedBitSet,
    /// The serials of pairs of branches, of which the first holds all that the second does. Without
    /// them, a clock that keeps absorbing another would compare their whole histories each time.
    covers: Vec<(u64, u64)>,
    /// How many nodes the last collection kept.
    survivors: usize,
    /// Merges may lose what is known of the chains below this. It only grows.
    pub forgotten: usize,
}

impl Clocks {
    pub fn new() -> Self {
        Self {
            nodes: vec![Node::default()],
            serials: vec![0],
            made: 0,
            stale: FixedBitSet::new(),
            covers: vec![(0, 0); 1 << MEMO_BITS],
            survivors: 0,
            forgotten: 0,
        }
    }

    pub fn get(&self, mut clock: Clock, mut chain: usize) -> u32 {
        while chain >> span_bits(clock.height()) == 0 {
            let node = &self.nodes[clock.index()];
            if clock.height() == 0 {
                return node[chain];
            }
            let shift = span_bits(clock.height() - 1);
            clock = Clock(node[chain >> shift]);
            chain %= 1 << shift;
        }
        0
    }

    /// A copy of `clock` in which `chain` reads `time`.
    pub fn set(&mut self, clock: Clock, chain: usize, time: u32) -> Clock {
        let mut height = clock.height();
        while chain >> span_bits(height) != 0 {
            height += 1;
        }
        if height == 0 {
            let mut times = self.nodes[clock.index()];
            times[chain] = time;
            return self.make(0, times);
        }
        let shift = span_bits(height - 1);
        let mut children = self.children(clock, height);
        let slot = chain >> shift;
        children[slot] = self.set(Clock(children[slot]), chain % (1 << shift), time).0;
        self.make_branch(height, children)
    }

    /// The later time of the two on each chain.
    pub fn merge(&mut self, a: Clock, b: Clock) -> Clock {
        self.merge_from(0, a, b)
    }

    #[inline(always)]
    fn merge_from(&mut self, first_chain: usize, a: Clock, b: Clock) -> Clock {
        let (older, newer) = (a.min(b), a.max(b));
        if older == newer || older == Clock::EMPTY || self.stale.contains(older.index()) {
            return newer;
        }
        if self.stale.contains(newer.index()) {
            return older;
        }
        let height = a.height().max(b.height());
        if first_chain + (1 << span_bits(height)) <= self.forgotten {
            newer
        } else if height == 0 {
            self.merge_leaves(older, newer)
        } else {
            self.merge_branches(first_chain, height, older, newer)
        }
    }

    /// Of two equal nodes the older wins, so that equal clocks come to share their parts.
    #[inline(always)]
    fn merge_leaves(&mut self, older: Clock, newer: Clock) -> Clock {
        let (old, new) = (&self.nodes[older.index()], &self.nodes[newer.index()]);
        let mut merged = Node::default();
        let (mut beyond_old, mut beyond_new) = (0, 0);
        // No early exit, so that the loop becomes vector instructions.
        for chain in 0..merged.len() {
            merged[chain] = old[chain].max(new[chain]);
            beyond_old |= merged[chain] ^ old[chain];
            beyond_new |= merged[chain] ^ new[chain];
        }
        if beyond_old == 0 {
            older
        } else if beyond_new == 0 {
            newer
        } else {
            self.make(0, merged)
        }
    }

    fn merge_branches(&mut self, first: usize, height: u32, older: Clock, newer: Clock) -> Clock {
        let (old, new) = (self.children(older, height), self.children(newer, height));
        let (old_serial, new_serial) = (self.serials[older.index()], self.serials[newer.index()]);
        let hash = (old_serial.rotate_left(32) ^ new_serial).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let memo = (hash >> (64 - MEMO_BITS)) as usize;
        if self.covers[memo] == (old_serial, new_serial) {
            return older;
        }
        if self.covers[memo] == (new_serial, old_serial) {
            return newer;
        }

        let mut merged = [0; BRANCHES];
        let (mut is_old, mut is_new) = (true, true);
        for slot in 0..BRANCHES {
            let first_chain = first + (slot << span_bits(height - 1));
            merged[slot] = self.merge_from(first_chain, Clock(old[slot]), Clock(new[slot])).0;
            is_old &= merged[slot] == old[slot];
            is_new &= merged[slot] == new[slot];
        }
        if is_old {
            self.covers[memo] = (old_serial, new_serial);
            older
        } else if is_new {
            self.covers[memo] = (new_serial, old_serial);
            newer
        } else {
            self.make_branch(height, merged)
        }
    }

    /// The lowest chain whose entry equals `latest`, which may only grow from call to call.
    /// Parts found to have none are marked, and later merges may drop them.
    pub fn lowest_current(&mut self, clock: Clock, latest: &[u32]) -> Option<usize> {
        if clock == Clock::EMPTY || self.stale.contains(clock.index()) {
            return None;
        }
        let node = self.nodes[clock.index()];
        if clock.height() == 0 {
            if let Some(chain) = node.iter().zip(latest).position(|(time, last)| time == last) {
                return Some(chain);
            }
        } else {
            let span = 1 << span_bits(clock.height() - 1);
            for (slot, part) in latest.chunks(span).take(BRANCHES).enumerate() {
                if let Some(chain) = self.lowest_current(Clock(node[slot]), part) {
                    return Some(slot * span + chain);
                }
            }
        }
        self.stale.grow_and_insert(clock.index());
        None
    }

    /// Frees the nodes that `roots` do not reach, once enough have been made to pay for the pass.
    /// Nodes move, so every clock outside `roots` becomes invalid.
    pub fn collect_garbage(&mut self, roots: &mut [Clock]) {
        let fresh = self.nodes.len() - self.survivors;
        if fresh < COLLECT_AFTER.max(self.survivors).max(roots.len() / 4) {
            return;
        }
        // For each node that is reached, its clock. Children are older than their branch, so one
        // pass from the newest finds them all.
        let mut reached = vec![Clock::EMPTY; self.nodes.len()];
        for &root in roots.iter() {
            reached[root.index()] = root;
        }
        for index in (1..reached.len()).rev() {
            if reached[index].height() > 0 {
                for &child in &self.nodes[index][..BRANCHES] {
                    debug_assert!(Clock(child).index() < index);
                    reached[Clock(child).index()] = Clock(child);
                }
            }
        }

        // Nodes keep their order as they slide down, and `reached` takes their new clocks.
        let old_stale = std::mem::take(&mut self.stale);
        let mut kept = 1;
        for index in 1..reached.len() {
            let clock = reached[index];
            if clock == Clock::EMPTY {
                continue;
            }
            self.nodes[kept] = self.nodes[index];
            self.serials[kept] = self.serials[index];
            if clock.height() > 0 {
                for child in &mut self.nodes[kept][..BRANCHES] {
                    *child = reached[Clock(*child).index()].0;
                }
            }
            if old_stale.contains(index) {
                self.stale.grow_and_insert(kept);
            }
            reached[index] = Clock::new(kept, clock.height());
            kept += 1;
        }
        for root in roots {
            *root = reached[root.index()];
        }
        self.nodes.truncate(kept);
        self.serials.truncate(kept);
        self.survivors = kept;
    }

    /// The children of `clock`, seen as a branch of this height.
    fn children(&self, clock: Clock, height: u32) -> [u32; BRANCHES] {
        debug_assert!(height > 0 && clock.height() <= height);
        let mut children = [Clock::EMPTY.0; BRANCHES];
        if clock.height() == height {
            children.copy_from_slice(&self.nodes[clock.index()][..BRANCHES]);
        } else {
            children[0] = clock.0;
        }
        children
    }

    fn make_branch(&mut self, height: u32, children: [u32; BRANCHES]) -> Clock {
        let mut node = Node::default();
        node[..BRANCHES].copy_from_slice(&children);
        self.make(height, node)
    }

    fn make(&mut self, height: u32, node: Node) -> Clock {
        self.made += 1;
        self.nodes.push(node);
        self.serials.push(self.made);
        Clock::new(self.nodes.len() - 1, height)
    }

    /// How many nodes were ever made: a measure of the work done.
    pub fn made(&self) -> u64 {
        self.made
    }
}
