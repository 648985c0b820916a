//! `when` and `otherwise` on a use, as the same fields on its nodes.
//!
//! Every node of the use gets its condition. While that is false, the block's states stay as they
//! are and its outputs equal `otherwise`. The node that writes such a tensor sees to it where it
//! can; where it cannot, as when a tensor is both, a `copy` node is added.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::{
    aliases::Name,
    expander::Expander,
    fault::{Fault, Outcome},
    frame::Frame,
    mentions,
    reader::optional,
    term::Term,
    wiring::counted,
};
use crate::{
    graph::syntax::{NodeRow, ResultRow},
    ops,
    program::Backend,
    text::{Site, Text},
};

/// A conditional use, or one repetition of it, whose rows have just been added.
pub(super) struct Skipped<'a> {
    pub row: &'a Term,
    pub name: &'a str,
    /// In force within it.
    pub when: &'a str,
    /// Where its rows start.
    pub first_node: usize,
    pub first_state: usize,
}

/// The nodes that write a use's tensors, with the position among their outputs.
type Writers = HashMap<String, (usize, usize)>;

impl Expander<'_> {
    /// The condition of a row `name` that states `own`, in `frame`. To need both that and the
    /// frame's, a node is added that is `own` while the frame's is true, and else false.
    pub(super) fn both_conditions(
        &mut self,
        name: &str,
        own: Option<String>,
        term: &Term,
        frame: Frame,
    ) -> Outcome<Option<String>> {
        let (Some(own), Some(outer)) = (&own, frame.when) else {
            return Ok(own.or(frame.when.map(str::to_owned)));
        };
        let both = format!("{name}.when");
        self.add_copy(own, &both, (outer, ""), Backend::Cpu, frame.site(term.span), frame)?;
        Ok(Some(both))
    }

    /// The condition in force within a use, if it states one.
    pub(super) fn condition_of_use(
        &mut self,
        row: &Term,
        name: &str,
        at_use: Frame,
    ) -> Outcome<Option<String>> {
        let Some(own) = optional::<String>(row, "when", at_use.scope)? else {
            return match row.field("otherwise") {
                Some(term) => Err(Fault::new("`otherwise` needs `when`").at(term.span)),
                None => Ok(None),
            };
        };
        self.both_conditions(name, Some(at_use.full_name(&own)?), row, at_use)
    }

    /// Settles what a use leaves when it is skipped, and returns its results.
    pub(super) fn settle_skipped(
        &mut self,
        used: Skipped,
        mut outputs: Vec<Name>,
        at_use: Frame,
    ) -> Outcome<Vec<Name>> {
        let otherwise = at_use.names(used.row, "otherwise")?;
        if !otherwise.is_empty() && otherwise.len() != outputs.len() {
            let has = counted(outputs.len(), "output");
            let title =
                format!("`otherwise` needs one name for each output, and this use has {has}");
            return Err(Fault::new(title).at(used.row.span_of("otherwise")));
        }
        let writers = self.writers(used.first_node..self.graph.nodes.len());
        let mut claimed = HashSet::default();
        for position in used.first_state..self.graph.state.len() {
            let state = &self.graph.state[position];
            let (name, next) = (state.name.to_string(), state.next.to_string());
            let kept = format!("{name}.kept");
            let next =
                self.fall_back(&used, (&next, &name, kept), &writers, &mut claimed, at_use)?;
            self.graph.state[position].next = next.into();
        }
        for (position, output) in outputs.iter_mut().enumerate() {
            let other = otherwise.get(position).map_or("", |name| &name.text);
            let tensors = (&*output.text, other, format!("{}.result{position}", used.name));
            output.text = self.fall_back(&used, tensors, &writers, &mut claimed, at_use)?;
        }
        Ok(outputs)
    }

    fn writers(&self, nodes: Range<usize>) -> Writers {
        let mut writers = Writers::default();
        for node in nodes {
            let written = mentions::written(&self.graph.nodes[node]);
            writers.extend(written.into_iter().zip(0..).map(|(name, at)| (name, (node, at))));
        }
        writers
    }

    /// A tensor that is `tensor` while the use runs, and else `other`, or zero for `""`. If it must
    /// be a copy, it is named `spare_name`. No tensor in `claimed` may change its meaning any more.
    fn fall_back(
        &mut self,
        used: &Skipped,
        (tensor, other, spare_name): (&str, &str, String),
        writers: &Writers,
        claimed: &mut HashSet<String>,
        at_use: Frame,
    ) -> Outcome<String> {
        let budget = at_use.scope.budget;
        let tensor = self.aliases.resolve_one(tensor, budget)?;
        let other = self.aliases.resolve_one(other, budget)?;
        let is_free = |name: &str| {
            let &(node, output) = writers.get(name).filter(|_| !claimed.contains(name))?;
            let row = &self.graph.nodes[node];
            row.when.as_deref().is_none_or(|when| when == used.when).then_some((node, output))
        };

        // Writes in place that lead from `other` to `tensor` need only leave the bytes alone.
        let (mut chain, mut start) = (Vec::new(), tensor.clone());
        while let Some((node, output)) = is_free(&start).filter(|_| chain.len() < writers.len())
            && let Some((input, _)) = mentions::shared_input(&self.graph.nodes[node], output)
        {
            let input = self.aliases.resolve_one(input, budget)?;
            chain.push((std::mem::replace(&mut start, input.clone()), node, output, input));
        }
        if start == other {
            for (name, node, output, input) in chain {
                let row = &mut self.graph.nodes[node];
                match mentions::shared_input(row, output) {
                    Some((_, true)) if !row.is_external() || row.outputs.len() == 1 => {
                        row.when = None
                    }
                    _ => set_otherwise(row, output, &input),
                }
                claimed.insert(name);
            }
            return Ok(tensor);
        }

        if let Some((node, output)) = is_free(&tensor)
            && self.graph.nodes[node].when.is_some()
            && self.graph.nodes[node].otherwise.get(output).is_none_or(|it| it.is_empty())
            && !claimed.contains(&start)
            && !self.graph.state[used.first_state..].iter().any(|it| *it.name == *start)
        {
            set_otherwise(&mut self.graph.nodes[node], output, &other);
            claimed.insert(tensor.clone());
            return Ok(tensor);
        }

        let backend = writers.get(&tensor).map(|&(node, _)| self.graph.nodes[node].backend);
        let on_host = backend.or(at_use.backend).is_none_or(|backend| backend == Backend::Cpu);
        let backend = if on_host { Backend::Cpu } else { Backend::Gpu };
        let site = at_use.site(used.row.span_of("when"));
        self.add_copy(&tensor, &spare_name, (used.when, &other), backend, site, at_use)?;
        Ok(spare_name)
    }

    fn add_copy(
        &mut self,
        from: &str,
        to: &str,
        (when, otherwise): (&str, &str),
        backend: Backend,
        site: Site,
        frame: Frame,
    ) -> Outcome<()> {
        for name in [from, to, when, otherwise] {
            frame.scope.budget.spend_on(name)?;
        }
        let text = |name: &str| Text::from(name.to_owned());
        let mut row = NodeRow {
            inputs: [text(from)].into(),
            outputs: [ResultRow { name: text(to), ..ResultRow::default() }].into(),
            when: Some(text(when)),
            ..NodeRow::new(text(to), text(ops::COPY), backend)
        };
        set_otherwise(&mut row, 0, otherwise);
        self.graph.nodes.push(row);
        self.sources.rows.entry("nodes").or_default().push(site);
        Ok(())
    }
}

fn set_otherwise(node: &mut NodeRow, output: usize, name: &str) {
    if name.is_empty() {
        return;
    }
    let mut all = std::mem::take(&mut node.otherwise).into_vec();
    all.resize(mentions::written(node).len().max(all.len()), Text::default());
    all[output] = name.to_owned().into();
    node.otherwise = all.into();
}
