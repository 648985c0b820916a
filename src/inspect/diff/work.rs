//! What changed in a step's work, and in the plan's inputs, constants, weights, states, views and outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::Changes;
use crate::{
    inspect::{
        nodes, relations,
        words::{self, Name, Time},
    },
    ops::{Params, Share, Value},
    program::{Operator, Place, Program, Step, StepId, TensorId, UserKernel},
};

pub(super) fn compare_step(
    (old, was): (&Program, &Step),
    (new, is): (&Program, &Step),
    changes: &mut Changes,
) {
    let mut found = Vec::new();
    let mut field = |label: &str, before: String, after: String| {
        if before != after {
            let [before, after] = [before, after].map(or_none);
            found.push(format!("{label} {before} -> {after}"));
        }
    };
    let mut compare = |label, describe: fn(&Program, &Step) -> String| {
        field(label, describe(old, was), describe(new, is));
    };
    compare("operator", |program, step| Name(nodes::own(program, step).op).to_string());
    compare("backend", |_, step| format!("{:?}", step.backend));
    compare("inputs", |program, step| {
        words::list(step.operands().iter().map(|&id| Name(&program[id].name)))
    });
    compare("when", |program, step| words::list(step.when().map(|id| Name(&program[id].name))));
    compare("otherwise", words::otherwise);
    compare("priority", |_, step| step.priority().to_string());
    compare("pinned stream", |_, step| words::list(step.pinned.map(|stream| stream.0)));
    compare("outputs", |program, step| {
        words::list(step.outputs.iter().map(|&id| typed(program, id)))
    });
    compare("may overwrite", |program, step| {
        let optional = step.sharing().iter().filter(|sharing| sharing.how == Share::MayOverwrite);
        words::list(optional.map(|&sharing| {
            let (output, input) = step.shared(sharing);
            format!("{} with {}", Name(&program[input].name), Name(&program[output].name))
        }))
    });
    compare("after", |program, step| {
        words::list(names(program, &step.after).into_iter().map(Name))
    });
    compare("fuses", |_, step| words::list(step.fused.iter().map(|node| Name(node))));
    compare("scratch", |program, step| {
        step.scratch.map(|id| format!("{} bytes", program[id].ty.bytes())).unwrap_or_default()
    });
    // Costs that round to the same text are shown in full.
    let rounded = [was, is].map(|step| Time(step.cost_us).to_string());
    if was.cost_us == is.cost_us {
        let is_unstated =
            |step: &Step| !step.cost_is_known && matches!(step.operator, Operator::External(_));
        match [was, is].map(is_unstated) {
            [true, false] => field("cost", "unstated".to_owned(), rounded[1].clone()),
            [false, true] => field("cost", rounded[0].clone(), "unstated".to_owned()),
            [true, true] | [false, false] => {}
        }
    } else if rounded[0] == rounded[1] {
        compare("cost", |_, step| format!("{} us", step.cost_us));
    } else {
        compare("cost", |_, step| Time(step.cost_us).to_string());
    }

    let has_other_params = !same_params(was.params(), is.params());
    let mut has_shown_params = false;
    if has_other_params {
        let (before, after) = (settings(old, was, is), settings(new, is, was));
        has_shown_params = before != after;
        for label in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let value =
                |all: &BTreeMap<String, String>| all.get(label).cloned().unwrap_or_default();
            field(label, value(&before), value(&after));
        }
    }
    if has_other_params && !has_shown_params && was.fused == is.fused {
        found.push("parameters that the compiler derives".to_owned());
    }
    found.extend(kernel_change(was.kernel(), is.kernel()).map(str::to_owned));
    for change in found {
        changes.add("changed", &is.name, change);
    }
}

pub(super) fn names<'a>(program: &'a Program, steps: &[StepId]) -> BTreeSet<&'a str> {
    steps.iter().map(|&id| program[id].name.as_str()).collect()
}

fn or_none(text: String) -> String {
    if text.is_empty() { "none".to_owned() } else { text }
}

fn typed(program: &Program, id: TensorId) -> String {
    let tensor = &program[id];
    let alias = words::alias(program, id).map_or(String::new(), |alias| format!(" {alias}"));
    let aligned = tensor.alignment.map_or(String::new(), |bytes| format!(" aligned to {bytes}"));
    format!("{} {} in {}{alias}{aligned}", Name(&tensor.name), tensor.ty, tensor.memory.name())
}

/// The step's parameters, and the operators and parameters of its fused nodes, each with a label.
/// A node that is not fused in `other` too is left out.
fn settings(program: &Program, step: &Step, other: &Step) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for (name, value) in nodes::own(program, step).params {
        all.insert(format!("parameter {}", Name(name)), value);
    }
    for node in nodes::fused(program, step) {
        if node.name != step.name && !other.fused.iter().any(|name| name == node.name) {
            continue;
        }
        let prefix = if node.name == step.name {
            String::new()
        } else {
            format!("fused node {}, ", Name(node.name))
        };
        if !other.fused.is_empty() {
            all.insert(format!("{prefix}operator"), Name(node.op).to_string());
            all.insert(
                format!("{prefix}operands"),
                words::list(node.operands.into_iter().map(Name)),
            );
        }
        for (name, value) in node.params {
            all.insert(format!("{prefix}parameter {}", Name(name)), value);
        }
    }
    all
}

fn same_params(old: &Params, new: &Params) -> bool {
    old.keys().eq(new.keys()) && old.values().zip(new.values()).all(|(was, is)| same(was, is))
}

/// As `==`, except that `4` is `4.0`.
fn same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::List(old), Value::List(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(was, is)| same(was, is))
        }
        (Value::Record(old), Value::Record(new)) => same_params(old, new),
        _ => old == new || old.as_i64().is_some_and(|number| new.as_i64() == Some(number)),
    }
}

fn kernel_change(old: Option<&UserKernel>, new: Option<&UserKernel>) -> Option<&'static str> {
    Some(match (old, new) {
        (Some(old), Some(new)) if old == new => return None,
        (Some(old), Some(new)) if old.ptx != new.ptx => "its kernel's code",
        (Some(_), Some(_)) => "its kernel's entry, launch or arguments",
        (Some(_), None) => "no longer has a kernel",
        (None, Some(_)) => "now has a kernel",
        (None, None) => return None,
    })
}

/// What a caller sees of a plan, by kind and name: a description, and a constant's values.
type Interface<'a> = BTreeMap<(&'static str, &'a str), (String, &'a [u8])>;

fn interface(program: &Program) -> Interface<'_> {
    let mut all = Interface::new();
    for dim in &program.dims {
        all.insert(("dim", dim.name().unwrap_or_default()), (format!("<= {}", dim.max()), &[]));
    }
    for id in program.tensor_ids() {
        let tensor = &program[id];
        let Some(kind) = tensor.place.given_as() else { continue };
        let values: &[u8] = match &tensor.place {
            Place::Constant(values) | Place::State { values, .. } => values,
            _ => &[],
        };
        all.insert((kind, &tensor.name), (words::given(program, id), values));
    }
    for id in relations::views_without_steps(program) {
        all.insert(("view", &program[id].name), (typed(program, id), &[]));
    }
    for (name, id) in &program.outputs {
        all.insert(("output", name), (typed(program, *id), &[]));
    }
    all
}

pub(super) fn compare_interface(old: &Program, new: &Program, changes: &mut Changes) {
    compare_orders(old, new, changes);
    let (old, new) = (interface(old), interface(new));
    for key @ (kind, name) in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let (verb, detail) = match (old.get(key), new.get(key)) {
            (Some(was), Some(is)) if was.0 != is.0 => ("changed", format!("{} -> {}", was.0, is.0)),
            (Some(was), Some(is)) if was.1 != is.1 => ("changed", "its values".to_owned()),
            (Some(was), None) => ("removed", was.0.clone()),
            (None, Some(is)) => ("added", is.0.clone()),
            _ => continue,
        };
        changes.0.push((verb, format!("{kind} {}: {detail}", Name(name))));
    }
}

/// A caller may go through these by position. What only one plan has is listed as added or removed.
fn compare_orders(old: &Program, new: &Program, changes: &mut Changes) {
    for ((kind, was), (_, is)) in orders(old).into_iter().zip(orders(new)) {
        let shared = |names: &[&str], others: &[&str]| {
            let others: BTreeSet<_> = others.iter().collect();
            words::list(names.iter().filter(|name| others.contains(name)).map(|name| Name(name)))
        };
        let (was, is) = (shared(&was, &is), shared(&is, &was));
        if was != is {
            changes.0.push(("changed", format!("order of {kind}: {was} -> {is}")));
        }
    }
}

fn orders(program: &Program) -> [(&'static str, Vec<&str>); 4] {
    let given = |kind| {
        let tensors = program.tensor_ids().map(|id| &program[id]);
        tensors.filter(|it| it.place.given_as() == Some(kind)).map(|it| &*it.name).collect()
    };
    [
        ("dims", program.dims.iter().filter_map(|dim| dim.name()).collect()),
        ("inputs", given("input")),
        ("states", given("state")),
        ("outputs", program.outputs.iter().map(|(name, _)| &**name).collect()),
    ]
}
