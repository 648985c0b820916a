//! The ordering constraints: everything that must happen in order.

use std::{collections::BTreeMap, ops::Range};

use crate::program::{Place, Program, Step, StepId, TensorId};

/// Some steps must all finish before `successor` starts.
#[derive(Clone, Copy)]
pub(super) struct Constraint {
    pub predecessors: Predecessors,
    pub successor: StepId,
    reason: Reason,
}

/// A group of steps. Constraints name it, so that a tensor with many readers is listed only once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Predecessors {
    One(StepId),
    UsesOf(TensorId),
}

#[derive(Clone, Copy)]
enum Reason {
    Reads(TensorId),
    After,
    Overwrites { old: TensorId, new: TensorId },
}

pub(super) struct Constraints {
    pub list: Vec<Constraint>,
    uses: Vec<StepId>,
    /// For each tensor, its part of `uses`.
    spans: Vec<Range<usize>>,
}

impl Constraints {
    /// The members of a group, in issue order.
    pub fn steps<'a>(&'a self, predecessors: &'a Predecessors) -> &'a [StepId] {
        match predecessors {
            Predecessors::One(step) => std::slice::from_ref(step),
            Predecessors::UsesOf(tensor) => &self.uses[self.spans[tensor.index()].clone()],
        }
    }
}

/// A constraint, and one of its predecessors that nothing orders before its successor.
pub(super) struct Race {
    pub constraint: Constraint,
    pub predecessor: StepId,
}

impl Race {
    pub fn describe(&self, program: &Program) -> String {
        let Self { constraint, predecessor } = *self;
        let (late, early) = (&program[constraint.successor].name, &program[predecessor].name);
        let race = format!("step `{late}` can start before step `{early}` ends");
        match constraint.reason {
            Reason::Reads(tensor) => format!("{race}, yet reads its `{}`", program[tensor].name),
            Reason::After => format!("{race}, yet must run after it"),
            Reason::Overwrites { old, new } => {
                let (old, new) = (&program[old].name, &program[new].name);
                if predecessor == constraint.successor {
                    format!("step `{late}` writes `{new}` over `{old}`, which it also uses")
                } else {
                    format!("{race}, yet writes `{new}` over `{old}`, which `{early}` uses")
                }
            }
        }
    }
}

pub(super) fn collect(program: &Program) -> Constraints {
    let mut constraints = index_uses(program);
    let writers = program.writers();
    let mut arenas: [Owners; 3] = Default::default();
    let mut list = Vec::new();
    let mut overwritten = Vec::new();
    for (index, step) in program.steps.iter().enumerate() {
        let successor = StepId::new(index);
        let mut require =
            |predecessors, reason| list.push(Constraint { predecessors, successor, reason });
        for &input in &step.inputs {
            if let Some(writer) = writers[input.index()] {
                require(Predecessors::One(writer), Reason::Reads(input));
            }
        }
        for &other in &step.after {
            require(Predecessors::One(other), Reason::After);
        }
        for new in step.written() {
            let Some(bytes) = extent(program, new) else { continue };
            arenas[program[new].memory as usize].write(new, bytes, &mut overwritten);
            overwritten.sort_unstable();
            overwritten.dedup();
            for old in overwritten.drain(..) {
                let (uses, reason) = (Predecessors::UsesOf(old), Reason::Overwrites { old, new });
                if works_in_place(program, step, old, new) {
                    for &other in constraints.steps(&uses) {
                        if other != successor {
                            require(Predecessors::One(other), reason);
                        }
                    }
                } else {
                    require(uses, reason);
                }
            }
        }
    }
    constraints.list = list;
    constraints
}

fn index_uses(program: &Program) -> Constraints {
    fn touched(step: &Step) -> impl Iterator<Item = usize> {
        step.tensors().map(|tensor| tensor.index())
    }
    let mut counts = vec![0; program.tensors.len()];
    for tensor in program.steps.iter().flat_map(touched) {
        counts[tensor] += 1;
    }
    let mut total = 0;
    let mut spans = Vec::with_capacity(counts.len());
    for count in counts {
        spans.push(total..total);
        total += count;
    }
    let mut uses = vec![StepId(0); total];
    for (index, step) in program.steps.iter().enumerate() {
        for tensor in touched(step) {
            uses[spans[tensor].end] = StepId::new(index);
            spans[tensor].end += 1;
        }
    }
    Constraints { list: Vec::new(), uses, spans }
}

/// The arena bytes of a tensor that has some. Offsets are already known to be in bounds.
fn extent(program: &Program, id: TensorId) -> Option<Range<u64>> {
    let Place::Arena(offset) = program[id].place else { return None };
    Some(offset..offset + program[id].ty.bytes()).filter(|bytes| !bytes.is_empty())
}

/// Whether `new` is a first output, exactly on an input that its operator may overwrite.
fn works_in_place(program: &Program, step: &Step, old: TensorId, new: TensorId) -> bool {
    step.outputs.first() == Some(&new)
        && extent(program, old) == extent(program, new)
        && step.may_overwrite(old)
}

/// The latest tensor written to each stretch of an arena: start to end and tensor.
#[derive(Default)]
struct Owners(BTreeMap<u64, (u64, TensorId)>);

impl Owners {
    /// Gives `bytes` to `tensor`, and adds to `overwritten` the tensors that held any of them.
    fn write(&mut self, tensor: TensorId, bytes: Range<u64>, overwritten: &mut Vec<TensorId>) {
        debug_assert!(!bytes.is_empty());
        while let Some((&start, &(end, old))) = self.0.range(..bytes.end).next_back() {
            if end <= bytes.start {
                break;
            }
            overwritten.push(old);
            if end > bytes.end {
                self.0.insert(bytes.end, (end, old));
            }
            if start < bytes.start {
                self.0.insert(start, (bytes.start, old));
            } else if start > bytes.start {
                self.0.remove(&start);
            } else {
                break;
            }
        }
        self.0.insert(bytes.start, (bytes.end, tensor));
    }
}
