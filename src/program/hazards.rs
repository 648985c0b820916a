//! The order that writing in place demands: whoever uses the old bytes goes first.
//!
//! The front end asks whether such an order exists, and the compiler imposes it. The checker
//! works from the bytes alone, and uses none of this.

use foldhash::HashMap;
use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
    visit::DfsPostOrder,
};

use super::{Alias, AliasKind, Program, StepId, TensorId};

/// `user` must finish with `old` before `writer` writes `new` over it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hazard {
    pub user: StepId,
    pub old: TensorId,
    pub writer: StepId,
    pub new: TensorId,
}

/// A tensor that is written in place, with its step.
type Write = (TensorId, StepId);

/// A program's writes in place, by the owner of the bytes that they overwrite.
pub(crate) struct Overwrites(HashMap<TensorId, Vec<Write>>);

impl Overwrites {
    pub fn of(program: &Program) -> Self {
        let mut by_owner: HashMap<TensorId, Vec<Write>> = HashMap::default();
        for step in program.step_ids() {
            for &new in &program[step].outputs {
                if let Some(alias) = program.alias(new)
                    && alias.kind == AliasKind::Overwrites
                    && !program.span(new).is_empty()
                {
                    by_owner.entry(program.home(alias.of).owner).or_default().push((new, step));
                }
            }
        }
        for writes in by_owner.values_mut() {
            writes.sort_by_key(|&(new, _)| program.home(new).offset);
        }
        Self(by_owner)
    }

    /// The writes over any byte of `old`, given that no two of them [clash](Self::clash).
    pub fn over(&self, program: &Program, old: TensorId) -> impl Iterator<Item = Write> {
        let span = program.span(old);
        let writes = self.0.get(&program.home(old).owner).map_or(&[][..], Vec::as_slice);
        let end = writes.partition_point(|&(new, _)| program.span(new).start < span.end);
        let overlaps =
            move |&(new, _): &Write| !span.is_empty() && program.span(new).end > span.start;
        writes[..end].iter().rev().copied().take_while(overlaps)
    }

    /// Two writes over the same bytes of one value, if there are such.
    fn clash(&self, program: &Program) -> Option<Hazard> {
        let mut clashes = Vec::new();
        for pair in self.0.values().flat_map(|writes| writes.windows(2)) {
            let [(first, user), (new, writer)] = [pair[0], pair[1]];
            if program.span(first).end > program.span(new).start {
                let old = program.alias(first).expect("it overwrites a tensor").of;
                clashes.push(Hazard { user, old, writer, new });
            }
        }
        clashes.into_iter().min_by_key(|clash| (clash.writer, clash.new))
    }
}

/// Every hazard between two steps of a program that is in order, and whose views all have steps.
/// The error is one that no order can serve.
pub(crate) fn find(program: &Program) -> Result<Vec<Hazard>, Hazard> {
    let overwrites = Overwrites::of(program);
    if let Some(clash) = overwrites.clash(program) {
        return Err(clash);
    }
    let mut hazards = Vec::new();
    for user in program.step_ids().filter(|&step| !program[step].only_makes_views()) {
        let step = &program[user];
        for &old in &step.inputs {
            for (new, writer) in overwrites.over(program, old) {
                let hazard = Hazard { user, old, writer, new };
                let is_aligned = program.span(old) == program.span(new)
                    || program.alias(new).is_some_and(|alias| alias.of == old);
                if writer != user {
                    hazards.push(hazard);
                } else if !is_aligned || !step.may_overwrite(new, old) {
                    return Err(hazard);
                }
            }
        }
    }
    add_replacements(program, &mut hazards);
    Ok(hazards)
}

/// A state's new value is written after every use of the old one, and of what overwrote that.
fn add_replacements(program: &Program, hazards: &mut Vec<Hazard>) {
    let mut replacements: HashMap<TensorId, Write> = HashMap::default();
    let mut is_new = vec![false; program.tensors.len()];
    for step in program.step_ids() {
        for &output in &program[step].outputs {
            let Some(alias) = program.alias(output) else { continue };
            is_new[output.index()] = alias.kind == AliasKind::Replaces || is_new[alias.of.index()];
            if alias.kind == AliasKind::Replaces {
                replacements.insert(alias.of, (output, step));
            }
        }
    }
    for user in program.step_ids().filter(|&step| !program[step].only_makes_views()) {
        for &old in program[user].inputs.iter().filter(|old| !is_new[old.index()]) {
            if let Some(&(new, writer)) = replacements.get(&program.root(old))
                && writer != user
            {
                hazards.push(Hazard { user, old, writer, new });
            }
        }
    }
}

/// The steps in an order that serves `hazards`, and keeps the present one wherever it can. The
/// error has each set of steps that wait for each other.
pub(crate) fn order(
    program: &Program,
    hazards: &[Hazard],
) -> Result<Vec<StepId>, Vec<Vec<StepId>>> {
    // An edge leads from a step to one that must come first.
    let mut needs = DiGraph::<(), ()>::with_capacity(program.steps.len(), hazards.len());
    for _ in &program.steps {
        needs.add_node(());
    }
    let mut need = |step: StepId, first: StepId| {
        needs.add_edge(NodeIndex::new(step.index()), NodeIndex::new(first.index()), ());
    };
    let writers = program.writers();
    for step in program.step_ids() {
        let producers = program[step].inputs.iter().filter_map(|input| writers[input.index()]);
        for first in producers.chain(program[step].after.iter().copied()) {
            need(step, first);
        }
    }
    for hazard in hazards {
        need(hazard.writer, hazard.user);
    }

    let step = |node: NodeIndex| StepId::new(node.index());
    let mut cycles = Vec::new();
    for component in kosaraju_scc(&needs).into_iter().filter(|component| component.len() > 1) {
        let mut steps: Vec<StepId> = component.into_iter().map(step).collect();
        steps.sort_unstable();
        cycles.push(steps);
    }
    if !cycles.is_empty() {
        return Err(cycles);
    }
    let mut walk = DfsPostOrder::empty(&needs);
    let mut order = Vec::with_capacity(program.steps.len());
    for start in needs.node_indices() {
        walk.move_to(start);
        while let Some(node) = walk.next(&needs) {
            order.push(step(node));
        }
    }
    Ok(order)
}

impl Hazard {
    /// One that closes `cycle`. The program was in order without it, so it leads backwards.
    pub fn in_cycle(hazards: &[Self], cycle: &[StepId]) -> Self {
        let is_in = |step| cycle.binary_search(&step).is_ok();
        let closes = |it: &&Self| it.writer < it.user && is_in(it.user) && is_in(it.writer);
        *hazards.iter().find(closes).expect("dependencies alone form no cycle")
    }

    /// Why no order serves it.
    pub fn refusal(self, program: &Program) -> String {
        let (user, writer) = (&program[self.user].name, &program[self.writer].name);
        let target = program.alias(self.new).map_or(self.new, |alias| alias.of);
        let (old, overwritten) = (&program[self.old].name, &program[target].name);
        let shared = if self.old == target {
            "it".to_owned()
        } else {
            format!("`{old}`, which shares those bytes")
        };
        let start = format!("node `{writer}` overwrites `{overwritten}`");
        let also_overwrites = program[self.user].outputs.iter().any(|&output| {
            let overwrites_old = |it: Alias| it.kind == AliasKind::Overwrites && it.of == self.old;
            output != self.new && program.alias(output).is_some_and(overwrites_old)
        });
        match (self.user == self.writer, also_overwrites) {
            (true, true) => format!("{start}, and with another output {shared}"),
            (true, false) => format!("{start}, and as another input reads {shared}"),
            (false, true) => format!("{start}, and node `{user}` overwrites {shared}"),
            (false, false) => {
                format!("{start}, and node `{user}`, which cannot run first, reads {shared}")
            }
        }
    }
}
