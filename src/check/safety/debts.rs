//! Everything that must happen in order.

use std::{collections::BTreeMap, ops::Range};

use crate::program::{Place, Program, Step, StepId, TensorId};

/// Some steps must all finish before `debtor` starts.
#[derive(Clone, Copy)]
pub(super) struct Debt {
    pub creditors: Creditors,
    pub debtor: StepId,
    reason: Reason,
}

/// A group of steps. Debts name it, so that a tensor with many readers is listed only once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Creditors {
    One(StepId),
    UsesOf(TensorId),
}

#[derive(Clone, Copy)]
enum Reason {
    Reads(TensorId),
    After,
    Overwrites { old: TensorId, new: TensorId },
}

pub(super) struct Debts {
    pub list: Vec<Debt>,
    uses: Vec<StepId>,
    /// For each tensor, its part of `uses`.
    spans: Vec<Range<usize>>,
}

impl Debts {
    /// The members of a group, in issue order.
    pub fn steps<'a>(&'a self, creditors: &'a Creditors) -> &'a [StepId] {
        match creditors {
            Creditors::One(step) => std::slice::from_ref(step),
            Creditors::UsesOf(tensor) => &self.uses[self.spans[tensor.index()].clone()],
        }
    }
}

/// A debt, and a creditor that nothing orders before its debtor.
pub(super) struct Unpaid(pub Debt, pub StepId);

impl Unpaid {
    pub fn describe(&self, program: &Program) -> String {
        let Self(debt, creditor) = *self;
        let (late, early) = (&program[debt.debtor].name, &program[creditor].name);
        let race = format!("step `{late}` can start before step `{early}` ends");
        match debt.reason {
            Reason::Reads(tensor) => format!("{race}, yet reads its `{}`", program[tensor].name),
            Reason::After => format!("{race}, yet must run after it"),
            Reason::Overwrites { old, new } => {
                let (old, new) = (&program[old].name, &program[new].name);
                if creditor == debt.debtor {
                    format!("step `{late}` writes `{new}` over `{old}`, which it also uses")
                } else {
                    format!("{race}, yet writes `{new}` over `{old}`, which `{early}` uses")
                }
            }
        }
    }
}

pub(super) fn collect(program: &Program) -> Debts {
    let mut debts = index_uses(program);
    let writers = program.writers();
    let mut arenas: [Tenants; 3] = Default::default();
    let mut list = Vec::new();
    let mut evicted = Vec::new();
    for (index, step) in program.steps.iter().enumerate() {
        let debtor = StepId::new(index);
        let mut owe = |creditors, reason| list.push(Debt { creditors, debtor, reason });
        for &input in &step.inputs {
            if let Some(writer) = writers[input.index()] {
                owe(Creditors::One(writer), Reason::Reads(input));
            }
        }
        step.after.iter().for_each(|&other| owe(Creditors::One(other), Reason::After));
        for &new in step.outputs.iter().chain(&step.scratch) {
            let Some(bytes) = extent(program, new) else { continue };
            arenas[program[new].memory as usize].move_in(new, bytes, &mut evicted);
            evicted.sort_unstable();
            evicted.dedup();
            for old in evicted.drain(..) {
                let (uses, reason) = (Creditors::UsesOf(old), Reason::Overwrites { old, new });
                if works_in_place(program, step, old, new) {
                    let others = debts.steps(&uses).iter().filter(|&&other| other != debtor);
                    others.for_each(|&other| owe(Creditors::One(other), reason));
                } else {
                    owe(uses, reason);
                }
            }
        }
    }
    debts.list = list;
    debts
}

fn index_uses(program: &Program) -> Debts {
    fn touched(step: &Step) -> impl Iterator<Item = usize> {
        step.outputs.iter().chain(&step.scratch).chain(&step.inputs).map(|tensor| tensor.index())
    }
    let mut counts = vec![0; program.tensors.len()];
    program.steps.iter().flat_map(touched).for_each(|tensor| counts[tensor] += 1);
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
    Debts { list: Vec::new(), uses, spans }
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
struct Tenants(BTreeMap<u64, (u64, TensorId)>);

impl Tenants {
    fn move_in(&mut self, tensor: TensorId, bytes: Range<u64>, evicted: &mut Vec<TensorId>) {
        while let Some((&start, &(end, old))) = self.0.range(..bytes.end).next_back() {
            if end <= bytes.start {
                break;
            }
            evicted.push(old);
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
