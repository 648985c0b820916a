//! The names in a node's row.

use super::fault::Outcome;
use crate::{
    graph::syntax::NodeRow,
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

/// The input whose bytes an output is sure to have, and whether it is a view of them.
pub(super) fn shared_input<'a>(node: &'a NodeRow, output: usize) -> Option<(&'a str, bool)> {
    match &*node.op {
        "reshape" => Some((node.inputs.first()?, true)),
        "update" => Some((node.inputs.first()?, false)),
        _ => {
            let row = node.outputs.get(output)?;
            let viewed = row.view_of.as_deref().map(|input| (input, true));
            viewed.or(row.overwrites.as_deref().map(|input| (input, false)))
        }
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
