//! Which tasks may start: a state machine with no threads, clocks or driver calls.
//!
//! Each iteration in flight counts, for each task, the edges into it that are still open. A task
//! that finishes closes its edges, and a task whose count reaches zero is ready. An edge to the
//! next iteration may close before that iteration has a slot, so its counts are kept in advance.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
};

use crate::runtime::lower::{SlotId, Task, TaskId, TaskKind};

/// One task of one iteration. Earlier iterations go first, then lower ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TaskInstance {
    /// Counts the iterations that this runtime has started. A source may number them otherwise.
    pub sequence: u64,
    rank: u32,
    pub task: TaskId,
    pub slot: SlotId,
}

const FINISHED: u32 = u32::MAX;

type Queue = BinaryHeap<Reverse<TaskInstance>>;

/// The iteration in one slot.
struct Progress {
    /// For each task; [`FINISHED`] once it has.
    open_edges: Vec<u32>,
    has_taken_any: bool,
    /// Tasks without children, since the others finish before them.
    unfinished_ends: usize,
    /// The slot of the next iteration, once that has started.
    next: Option<SlotId>,
}

/// The host's queue comes first, since it changes with every task.
#[repr(C)]
pub(super) struct Readiness {
    /// Indexed by [`TaskKind`].
    ready: [Queue; 3],
    /// Host tasks that yield to those in `ready`, by their deferral less one.
    deferred: Vec<Queue>,
    /// How many more of those may run at once.
    room_for_deferred: usize,
    /// For each task, the open edges of the iteration that starts next.
    upcoming: Vec<u32>,
    /// Tasks without parents in their own iteration.
    roots: Vec<TaskId>,
    ends: usize,
    slots: Vec<Progress>,
    next_sequence: u64,
    /// The slot of the iteration that started last.
    latest: Option<SlotId>,
    /// The target of each edge from one iteration to the next, with all the edges into it.
    across_iterations: Vec<(TaskId, u32)>,
}

impl Readiness {
    /// One of the `threads` is kept for the most urgent tasks, since none can be interrupted.
    pub fn new(tasks: &[Task], slots: usize, threads: usize) -> Self {
        let mut parents = vec![0; tasks.len()];
        for child in tasks.iter().flat_map(|task| &task.children) {
            parents[child.index()] += 1;
        }
        let targets = || tasks.iter().flat_map(|task| &task.next_iteration);
        let mut all_edges = parents.clone();
        for target in targets() {
            all_edges[target.index()] += 1;
        }
        let idle = |_| Progress {
            open_edges: parents.clone(),
            has_taken_any: false,
            unfinished_ends: 0,
            next: None,
        };
        let deferrals = tasks.iter().map(|task| task.deferral).max().unwrap_or(0);
        Self {
            ready: Default::default(),
            deferred: vec![Queue::new(); deferrals.into()],
            room_for_deferred: threads.max(2) - 1,
            roots: (0..tasks.len()).filter(|&task| parents[task] == 0).map(TaskId::new).collect(),
            ends: tasks.iter().filter(|task| task.children.is_empty()).count(),
            slots: (0..slots).map(idle).collect(),
            next_sequence: 0,
            latest: None,
            across_iterations: targets().map(|&task| (task, all_edges[task.index()])).collect(),
            // The first iteration follows no other.
            upcoming: parents,
        }
    }

    /// Starts an iteration in a finished slot, and returns its sequence number.
    pub fn start(&mut self, tasks: &[Task], slot: SlotId) -> u64 {
        debug_assert!(self.is_finished(slot));
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        if let Some(previous) = self.latest.replace(slot) {
            self.slots[previous.0].next = Some(slot);
        }
        let progress = &mut self.slots[slot.0];
        progress.open_edges.copy_from_slice(&self.upcoming);
        progress.unfinished_ends = self.ends;
        progress.has_taken_any = false;
        progress.next = None;
        for &(task, edges) in &self.across_iterations {
            self.upcoming[task.index()] = edges;
        }
        for position in 0..self.roots.len() {
            let root = self.roots[position];
            if self.slots[slot.0].open_edges[root.index()] == 0 {
                self.release(tasks, sequence, root, slot);
            }
        }
        sequence
    }

    fn release(&mut self, tasks: &[Task], sequence: u64, id: TaskId, slot: SlotId) {
        let task = &tasks[id.index()];
        let instance = TaskInstance { sequence, rank: task.rank, task: id, slot };
        match usize::from(task.deferral).checked_sub(1) {
            None => self.ready[task.kind as usize].push(Reverse(instance)),
            Some(queue) => self.deferred[queue].push(Reverse(instance)),
        }
    }

    #[inline]
    fn close_edge(&mut self, tasks: &[Task], sequence: u64, target: TaskId, slot: SlotId) {
        let open = &mut self.slots[slot.0].open_edges[target.index()];
        *open -= 1;
        if *open == 0 {
            self.release(tasks, sequence, target, slot);
        }
    }

    /// How many tasks could be taken now.
    pub fn count(&self, kind: TaskKind) -> usize {
        let deferred = if kind == TaskKind::Host { &self.deferred[..] } else { &[] };
        let deferred: usize = deferred.iter().map(Queue::len).sum();
        self.ready[kind as usize].len() + deferred.min(self.room_for_deferred)
    }

    /// The most urgent ready task of the iterations up to `last_sequence`.
    pub fn take(&mut self, kind: TaskKind, last_sequence: u64) -> Option<TaskInstance> {
        let pop = |queue: &mut Queue| {
            let first = queue.peek_mut().filter(|first| first.0.sequence <= last_sequence)?;
            Some(PeekMut::pop(first).0)
        };
        let mut taken = pop(&mut self.ready[kind as usize]);
        if taken.is_none() && kind == TaskKind::Host && self.room_for_deferred > 0 {
            taken = self.deferred.iter_mut().find_map(pop);
            self.room_for_deferred -= usize::from(taken.is_some());
        }
        self.slots[taken?.slot.0].has_taken_any = true;
        taken
    }

    /// Every task taken comes back exactly once. Returns whether its iteration is finished.
    pub fn finish(&mut self, tasks: &[Task], instance: TaskInstance) -> bool {
        let TaskInstance { sequence, task: id, slot, .. } = instance;
        debug_assert!(!self.is_finished(slot));
        let task = &tasks[id.index()];
        self.slots[slot.0].open_edges[id.index()] = FINISHED;
        self.room_for_deferred += usize::from(task.deferral > 0);
        for &target in &task.next_iteration {
            match self.slots[slot.0].next {
                Some(next_slot) => self.close_edge(tasks, sequence + 1, target, next_slot),
                None => self.upcoming[target.index()] -= 1,
            }
        }
        for &child in &task.children {
            self.close_edge(tasks, sequence, child, slot);
        }
        if task.children.is_empty() {
            self.slots[slot.0].unfinished_ends -= 1;
        }
        self.is_finished(slot)
    }

    pub fn is_finished(&self, slot: SlotId) -> bool {
        self.slots[slot.0].unfinished_ends == 0
    }

    pub fn is_task_finished(&self, slot: SlotId, task: TaskId) -> bool {
        self.slots[slot.0].open_edges[task.index()] == FINISHED
    }

    /// Whether no task of the iteration in this slot has been taken.
    pub fn is_untouched(&self, slot: SlotId) -> bool {
        !self.slots[slot.0].has_taken_any && !self.is_finished(slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITERATIONS: u64 = 6;

    fn random_tasks(rng: &mut fastrand::Rng) -> Vec<Task> {
        let count = rng.usize(1..12);
        let random_task = |task| Task {
            children: (task + 1..count).filter(|_| rng.u8(..4) == 0).map(TaskId::new).collect(),
            next_iteration: (0..count).filter(|_| rng.u8(..8) == 0).map(TaskId::new).collect(),
            rank: rng.u32(..),
            ..Task::new(TaskKind::Host)
        };
        (0..count).map(random_task).collect()
    }

    /// The tasks whose edges are all closed, and that are not among `taken`.
    fn due(tasks: &[Task], started: u64, taken: &Set, finished: &Set) -> Set {
        let mut due = Set::new();
        for sequence in 0..started {
            for id in (0..tasks.len()).map(TaskId::new) {
                let is_held_up = tasks.iter().enumerate().any(|(other, task)| {
                    let is_open = |sequence| !finished.contains(&(sequence, TaskId::new(other)));
                    (task.children.contains(&id) && is_open(sequence))
                        || (task.next_iteration.contains(&id)
                            && sequence > 0
                            && is_open(sequence - 1))
                });
                if !is_held_up && !taken.contains(&(sequence, id)) {
                    due.insert((sequence, id));
                }
            }
        }
        due
    }

    type Set = std::collections::BTreeSet<(u64, TaskId)>;

    #[test]
    fn a_task_is_ready_exactly_when_its_edges_are_closed() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let tasks = random_tasks(&mut rng);
            let mut free: Vec<SlotId> = (0..rng.usize(1..4)).map(SlotId).collect();
            let mut readiness = Readiness::new(&tasks, free.len(), 1);
            let (mut started, mut running) = (0, Vec::new());
            let (mut taken, mut finished) = (Set::new(), Set::new());
            while started < ITERATIONS || !running.is_empty() {
                if started < ITERATIONS && !free.is_empty() && (running.is_empty() || rng.bool()) {
                    let slot = free.swap_remove(rng.usize(..free.len()));
                    assert_eq!(readiness.start(&tasks, slot), started);
                    started += 1;
                } else {
                    let instance: TaskInstance = running.swap_remove(rng.usize(..running.len()));
                    finished.insert((instance.sequence, instance.task));
                    if readiness.finish(&tasks, instance) {
                        free.push(instance.slot);
                    }
                }
                let mut ready = Set::new();
                while let Some(instance) = readiness.take(TaskKind::Host, u64::MAX) {
                    assert!(ready.insert((instance.sequence, instance.task)));
                    running.push(instance);
                }
                assert_eq!(ready, due(&tasks, started, &taken, &finished), "seed {seed}");
                taken.extend(ready);
            }
            assert_eq!(finished.len(), ITERATIONS as usize * tasks.len());
        }
    }
}
