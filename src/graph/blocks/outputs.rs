//! Resolves the graph's outputs. Callers ask for those by the names that the graph lists, so here
//! it is the tensor that takes the alias's name. One that cannot is copied.

use foldhash::HashMap;

use super::{
    aliases::{Aliases, Resolved},
    budget::Budget,
    fault::Outcome,
    mentions,
};
use crate::{
    graph::syntax::{GraphFile, NodeRow, OutputRow, PlacedOutput, ResultRow},
    ops,
    program::Backend,
    tensor::Device,
    text::Sources,
};

/// New names by old ones.
type Names = HashMap<String, String>;

pub(super) fn resolve(
    graph: &mut GraphFile,
    sources: &mut Sources,
    aliases: &Aliases,
    budget: &Budget,
) -> Outcome<()> {
    let rows = std::mem::take(&mut graph.outputs);
    // Those with a name of their own are set aside, with their positions.
    let (mut listed, mut renamed) = (Vec::new(), Vec::new());
    for (position, row) in rows.iter().enumerate() {
        let site = sources.rows["outputs"][position];
        if row.tensor() == row.name() {
            let found = aliases.resolve(row.name(), budget).map_err(|fault| fault.at(site))?;
            listed.extend(found.into_iter().map(|resolved| (resolved, row.device(), site)));
        } else {
            let tensor = aliases.resolve_one(row.tensor(), budget).map_err(|it| it.at(site))?;
            let (name, device) = (row.name().to_owned().into(), row.device());
            let placed = PlacedOutput { name, tensor: Some(tensor.into()), device };
            renamed.push((listed.len() + renamed.len(), placed, site));
        }
    }
    let mut writers = HashMap::default();
    for node in &graph.nodes {
        writers.extend(mentions::written(node).into_iter().map(|name| (name, node.backend)));
    }

    // A tensor that is listed by its own name keeps it.
    let own = listed.iter().filter(|(it, ..)| it.tensor == it.known_as);
    let mut names: Names = own.map(|(it, ..)| (it.tensor.into(), it.tensor.into())).collect();
    for &(Resolved { tensor, known_as }, device, site) in &listed {
        let writer = writers.get(tensor).copied();
        if writer.is_some() {
            names.entry(tensor.to_owned()).or_insert_with(|| known_as.to_owned());
        }
        if names.get(tensor).is_none_or(|name| name != known_as) {
            let on_host =
                writer.map_or_else(|| !is_given_on_gpu(graph, tensor), |it| it == Backend::Cpu);
            graph.nodes.push(copy(tensor, known_as, on_host));
            sources.rows.entry("nodes").or_default().push(site);
        }
        let name = known_as.to_owned().into();
        graph.outputs.push(match device {
            None => OutputRow::Name(name),
            device => OutputRow::Placed(PlacedOutput { name, tensor: None, device }),
        });
    }
    let mut sites: Vec<_> = listed.iter().map(|&(.., site)| site).collect();
    for (position, mut placed, site) in renamed {
        if let Some(new_name) = placed.tensor.as_deref().and_then(|old| names.get(old)) {
            placed.tensor = Some(new_name.clone().into());
        }
        graph.outputs.insert(position, OutputRow::Placed(placed));
        sites.insert(position, site);
    }
    sources.rows.insert("outputs", sites);
    names.retain(|old, new| old != new);
    if names.is_empty() { Ok(()) } else { rename(graph, &names, budget) }
}

fn is_given_on_gpu(graph: &GraphFile, name: &str) -> bool {
    let inputs = graph.inputs.iter().map(|row| (&row.name, row.device));
    let states = graph.state.iter().map(|row| (&row.name, row.device));
    inputs.chain(states).any(|(own, device)| device == Device::Gpu && &**own == name)
}

fn copy(from: &str, to: &str, on_host: bool) -> NodeRow<'static> {
    let backend = if on_host { Backend::Cpu } else { Backend::Gpu };
    NodeRow {
        inputs: [from.to_owned().into()].into(),
        outputs: [ResultRow { name: to.to_owned().into(), ..ResultRow::default() }].into(),
        ..NodeRow::new(format!("{to}.copy").into(), ops::COPY.to_owned().into(), backend)
    }
}

fn rename(graph: &mut GraphFile, new_names: &Names, budget: &Budget) -> Outcome<()> {
    let new_name = |old: &str| match new_names.get(old) {
        Some(new) => budget.spend_on(new).map(|()| new.clone()),
        None => Ok(old.to_owned()),
    };
    for node in &mut graph.nodes {
        mentions::rename_all(node, &|name| new_names.contains_key(name), &new_name)?;
    }
    mentions::rename(graph.state.iter_mut().map(|state| &mut state.next), &new_name)
}
