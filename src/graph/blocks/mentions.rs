//! The names in a node's row.

use super::fault::Outcome;
use crate::{
    graph::syntax::{NodeRow, ResultRow},
    ops::{self, Builtin, Value},
    text::Text,
};

fn builtin(node: &NodeRow) -> Option<&'static Builtin> {
    if node.is_external() { None } else { ops::find(&node.op) }
}

fn tensor_params(node: &NodeRow) -> impl Iterator<Item = &'static str> + use<> {
    let table = builtin(node).map_or(&[][..], |builtin| builtin.params);
    table.iter().filter(|param| param.takes_tensor).map(|param| param.name)
}

/// The tensors that a node writes, whether it names them or not.
pub(super) fn written(node: &NodeRow) -> Vec<String> {
    let mut names = Vec::new();
    if !node.is_external() {
        names.push(node.name.to_string());
        let suffixes = builtin(node).map_or(&[][..], |builtin| builtin.output_suffixes);
        names.extend(suffixes.iter().map(|suffix| format!("{}.{suffix}", node.name)));
    }
    let stated = node.outputs.iter().map(|output| output.name.to_string());
    stated.chain(names.into_iter().skip(node.outputs.len())).collect()
}

/// The tensors that a node reads.
pub(super) fn read<'a>(node: &'a NodeRow) -> impl Iterator<Item = &'a str> {
    let params = tensor_params(node).filter_map(|name| node.params.get(name)?.as_str());
    let conditions = node.when.iter().chain(&node.otherwise).filter(|name| !name.is_empty());
    node.inputs.iter().chain(conditions).map(|name| &**name).chain(params)
}

/// The input that an output is written over.
pub(super) fn overwritten<'a>(node: &'a NodeRow, output: usize) -> Option<&'a str> {
    match &*node.op {
        "update" => node.inputs.first().map(|name| &**name),
        _ => node.outputs.get(output)?.overwrites.as_deref(),
    }
}

/// The input that an output is written over, or may be a view of.
pub(super) fn shared<'a>(node: &'a NodeRow, output: usize) -> Option<&'a str> {
    match &*node.op {
        "reshape" | "slice" => node.inputs.first().map(|name| &**name),
        _ => overwritten(node, output).or_else(|| node.outputs.get(output)?.view_of.as_deref()),
    }
}

pub(super) type Rename<'a> = &'a dyn Fn(&str) -> Outcome<String>;

pub(super) fn rename<'a, 't: 'a>(
    names: impl IntoIterator<Item = &'a mut Text<'t>>,
    new_name: Rename,
) -> Outcome<()> {
    for name in names {
        *name = new_name(name)?.into();
    }
    Ok(())
}

/// Renames each tensor that a node mentions outside its `inputs`.
pub(super) fn rename_single(node: &mut NodeRow, new_name: Rename) -> Outcome<()> {
    rename(node.when.iter_mut().chain(&mut node.otherwise), new_name)?;
    for output in &mut node.outputs {
        let shared = [&mut output.view_of, &mut output.overwrites, &mut output.may_overwrite];
        rename(shared.into_iter().flatten(), new_name)?;
    }
    for param in tensor_params(node) {
        if let Some(Value::Text(name)) = node.params.get_mut(param) {
            *name = new_name(name)?;
        }
    }
    Ok(())
}

/// Renames each tensor that a node reads or writes. An output that `changes` can no longer be
/// named after the node, and so is listed.
pub(super) fn rename_all(
    node: &mut NodeRow,
    changes: &dyn Fn(&str) -> bool,
    new_name: Rename,
) -> Outcome<()> {
    let written = written(node);
    if written.iter().any(|name| changes(name)) {
        let mut outputs = std::mem::take(&mut node.outputs).into_vec();
        for name in written.into_iter().skip(outputs.len()) {
            outputs.push(ResultRow { name: name.into(), ..ResultRow::default() });
        }
        rename(outputs.iter_mut().map(|output| &mut output.name), new_name)?;
        node.outputs = outputs.into();
    }
    rename(&mut node.inputs, new_name)?;
    rename_single(node, new_name)
}
