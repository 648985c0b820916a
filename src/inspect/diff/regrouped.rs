//! What changed in nodes that went into a fused step, out of one, or from one to another.

use std::collections::{BTreeMap, BTreeSet};

use super::Changes;
use crate::{
    inspect::{
        nodes::{self, NodeWork},
        words::{self, Name},
    },
    program::Program,
};

pub(super) fn compare(old: &Program, new: &Program, changes: &mut Changes) {
    if old.steps.iter().chain(&new.steps).all(|step| step.fused.is_empty()) {
        return;
    }
    let old_nodes = by_name(old);
    for (name, (step, is)) in by_name(new) {
        let Some((old_step, was)) = old_nodes.get(name).filter(|(it, _)| *it != step) else {
            continue;
        };
        let mut field = |label: &str, before: &str, after: &str| {
            if before != after {
                changes.add("changed", name, format!("{label} {before} -> {after}"));
            }
        };
        field("operator", was.op, is.op);
        let [before, after] =
            [was, &is].map(|it| words::list(it.operands.iter().map(|it| Name(it))));
        // A fused image operator has none.
        if !before.is_empty() && !after.is_empty() {
            field("operands", &before, &after);
        }
        // The parameters of a step's own node are compared with the step.
        if [*old_step, step].iter().all(|it| it.is_none_or(|it| it == name)) {
            continue;
        }
        let [before, after] = [was, &is].map(|it| BTreeMap::from_iter(it.params.iter().cloned()));
        for &param in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let [before, after] = [&before, &after].map(|it| it.get(param).map_or("none", |it| it));
            field(&format!("parameter {}", Name(param)), before, after);
        }
    }
}

/// Each node, with the fused step that it is in.
fn by_name(program: &Program) -> BTreeMap<&str, (Option<&str>, NodeWork<'_>)> {
    let mut all = BTreeMap::new();
    for step in &program.steps {
        let fused = nodes::fused(program, step);
        if fused.is_empty() {
            let operands = step.operands().iter().map(|&id| program[id].name.as_str()).collect();
            all.insert(&*step.name, (None, NodeWork { operands, ..nodes::own(program, step) }));
        }
        all.extend(fused.into_iter().map(|node| (node.name, (Some(&*step.name), node))));
    }
    all
}
