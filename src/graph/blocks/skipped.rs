//! What a skipped use leaves: its states as they were, and its outputs equal to `otherwise`.
//!
//! Each of these is a duty of one tensor: to equal another while the use is skipped. It is met in
//! the first of three ways that serves.
//!
//! 1. Writes in place lead from the other tensor to it. They need only leave the bytes alone.
//! 2. The node that writes it takes the other as its `otherwise`.
//! 3. A `copy` node is added, which does. So it is for a tensor that has a duty already.

use foldhash::HashMap;

use super::{
    aliases::Name,
    conditions::copy,
    expander::Expander,
    fault::{Fault, Outcome},
    frame::Frame,
    mentions,
    term::Term,
    wiring::counted,
};
use crate::{
    graph::syntax::{NodeRow, ResultRow},
    program::Backend,
    text::{Site, Text},
};

/// Where the rows of a use start.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub node: usize,
    pub state: usize,
    alias: usize,
}

/// A use, or one repetition of it, whose rows have just been added and run only `when` is true.
pub(super) struct Skipped<'a, 'e> {
    expander: &'a mut Expander<'e>,
    row: &'a Term,
    at_use: Frame<'a>,
    when: &'a str,
    start: Start,
    /// The node that writes each of its tensors, and the position among that one's outputs.
    writers: HashMap<String, (usize, usize)>,
}

impl<'e> Expander<'e> {
    pub(super) fn start(&self) -> Start {
        let (node, state) = (self.graph.nodes.len(), self.graph.state.len());
        Start { node, state, alias: self.aliases.all().len() }
    }

    pub(super) fn skipped<'a>(
        &'a mut self,
        row: &'a Term,
        at_use: Frame<'a>,
        when: &'a str,
        start: Start,
    ) -> Skipped<'a, 'e> {
        let mut writers = HashMap::default();
        for (node, row) in self.graph.nodes.iter().enumerate().skip(start.node) {
            writers.extend(mentions::written(row).into_iter().zip((0..).map(|at| (node, at))));
        }
        Skipped { expander: self, row, at_use, when, start, writers }
    }
}

impl Skipped<'_, '_> {
    /// Keeps the first `count` states, which are the block's own. Its uses have seen to theirs.
    pub fn keep_states(&mut self, count: usize) -> Outcome<()> {
        for position in self.start.state..self.start.state + count {
            let state = &self.expander.graph.state[position];
            let (mut old, next) = (state.name.to_string(), self.resolve(&state.next)?);
            if next == old || self.leave_in_place(&next, &old)? {
                continue;
            }
            let kept = format!("{old}.kept");
            if self.overwrites(&old)? {
                let saved = format!("{old}.saved");
                let row = copy(&old, &saved, self.backend_of(&next));
                self.expander.add_node(row, self.site(), self.at_use)?;
                old = saved;
            } else if self.give_to_writer(&next, &old)? {
                continue;
            }
            self.add_copy(&next, &kept, &old)?;
            self.expander.graph.state[position].next = kept.into();
        }
        Ok(())
    }

    /// Returns the results of the use `name`, whose block has these outputs.
    pub fn settle_outputs(&mut self, name: &str, mut outputs: Vec<Name>) -> Outcome<Vec<Name>> {
        let otherwise = self.at_use.names(self.row, "otherwise")?;
        if !otherwise.is_empty() && otherwise.len() != outputs.len() {
            let has = counted(outputs.len(), "output");
            let title =
                format!("`otherwise` needs one name for each output, and this use has {has}");
            return Err(Fault::new(title).at(self.row.span_of("otherwise")));
        }
        let known_as = self.at_use.names(self.row, "outputs")?;
        for position in 0..outputs.len() {
            let tensor = self.resolve(&outputs[position].text)?;
            let other = self.resolve(otherwise.get(position).map_or("", |other| &other.text))?;
            if self.leave_in_place(&tensor, &other)? || self.give_to_writer(&tensor, &other)? {
                continue;
            }
            let node = format!("{name}.otherwise{position}");
            let is_name_of_result = (position == 0 && tensor == name)
                || known_as.get(position).is_some_and(|known| known.text == tensor);
            if is_name_of_result && self.writers.contains_key(&tensor) {
                let inner = format!("{tensor}.inner");
                self.rename(&tensor, &inner)?;
                for later in outputs[position + 1..].iter_mut().filter(|it| it.text == tensor) {
                    later.text.clone_from(&inner);
                }
                let output = ResultRow { name: tensor.clone().into(), ..ResultRow::default() };
                self.add_copy(&inner, &node, &other)?.outputs = [output].into();
                outputs[position].text = tensor;
            } else {
                self.add_copy(&tensor, &node, &other)?;
                outputs[position].text = node;
            }
        }
        Ok(outputs)
    }

    /// The first way. A node that has its own `otherwise` passes that on, whatever its condition.
    fn leave_in_place(&mut self, tensor: &str, other: &str) -> Outcome<bool> {
        let (mut current, mut links, mut can_skip) = (tensor.to_owned(), Vec::new(), false);
        while current != other && links.len() <= self.writers.len() {
            let Some(&(node, output)) = self.writers.get(&current) else { return Ok(false) };
            let row = &self.expander.graph.nodes[node];
            let is_reshape = &*row.op == "reshape";
            let input = match row.otherwise.get(output).filter(|name| !name.is_empty()) {
                Some(stated) => Some(&**stated),
                None if is_reshape && row.when.is_none() => row.inputs.first().map(|it| &**it),
                None if !self.is_free(&current) => None,
                None if is_reshape => row.inputs.first().map(|it| &**it),
                None => mentions::overwritten(row, output),
            };
            let Some(input) = input else { return Ok(false) };
            let only_views = is_reshape && row.otherwise.is_empty();
            can_skip |= !only_views;
            let input = self.resolve(input)?;
            links.push((std::mem::replace(&mut current, input.clone()), only_views, input));
        }
        // With no node to take `when` and `otherwise`, nothing would check them.
        if current != other || !can_skip {
            return Ok(false);
        }
        for (name, only_views, input) in links {
            let (node, output) = self.writers[&name];
            let row = &mut self.expander.graph.nodes[node];
            if only_views {
                row.when = None;
            } else {
                set_otherwise(row, output, &input);
            }
            self.expander.with_duty.insert(name);
        }
        Ok(true)
    }

    /// The second way. It would write over a state, or another duty's bytes, if it lay in those.
    fn give_to_writer(&mut self, tensor: &str, other: &str) -> Outcome<bool> {
        let states = &self.expander.graph.state[self.start.state..];
        let is_taken = |name: &String| {
            self.expander.with_duty.contains(name) || states.iter().any(|it| *it.name == **name)
        };
        if !self.is_free(tensor) || self.bytes_under(tensor)?.iter().any(is_taken) {
            return Ok(false);
        }
        let (node, output) = self.writers[tensor];
        set_otherwise(&mut self.expander.graph.nodes[node], output, other);
        self.expander.with_duty.insert(tensor.to_owned());
        Ok(true)
    }

    /// The third way.
    fn add_copy(&mut self, from: &str, to: &str, other: &str) -> Outcome<&mut NodeRow<'static>> {
        let mut row = copy(from, to, self.backend_of(from));
        row.when = Some(self.when.to_owned().into());
        set_otherwise(&mut row, 0, other);
        self.expander.add_node(row, self.site(), self.at_use)?;
        self.expander.with_duty.insert(to.to_owned());
        Ok(self.expander.graph.nodes.last_mut().expect("it was just added"))
    }

    /// Whether the tensor's value, while the use is skipped, is still to be chosen.
    fn is_free(&self, tensor: &str) -> bool {
        let Some(&(node, output)) = self.writers.get(tensor) else { return false };
        let row = &self.expander.graph.nodes[node];
        row.when.as_deref() == Some(self.when)
            && row.otherwise.get(output).is_none_or(|name| name.is_empty())
            && !self.expander.with_duty.contains(tensor)
    }

    /// The tensors whose bytes `tensor` may have, the nearest first.
    fn bytes_under(&self, tensor: &str) -> Outcome<Vec<String>> {
        let mut found: Vec<String> = Vec::new();
        while let Some(&(node, output)) = self.writers.get(found.last().map_or(tensor, |it| it))
            && let Some(input) = mentions::shared(&self.expander.graph.nodes[node], output)
            && found.len() <= self.writers.len()
        {
            found.push(self.resolve(input)?);
        }
        Ok(found)
    }

    /// Whether a node of the use writes over any of `state`.
    fn overwrites(&self, state: &str) -> Outcome<bool> {
        for row in &self.expander.graph.nodes[self.start.node..] {
            for (output, name) in mentions::written(row).iter().enumerate() {
                if mentions::overwritten(row, output).is_some()
                    && self.bytes_under(name)?.iter().any(|under| under == state)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Renames a tensor that the use writes, throughout the use.
    fn rename(&mut self, old: &str, new: &str) -> Outcome<()> {
        let Expander { graph, aliases, with_duty, .. } = &mut *self.expander;
        let new_name = |name: &str| Ok(if name == old { new } else { name }.to_owned());
        for node in &mut graph.nodes[self.start.node..] {
            mentions::rename_all(node, &|name| name == old, &new_name)?;
        }
        let states = graph.state[self.start.state..].iter_mut();
        mentions::rename(states.map(|state| &mut state.next), &new_name)?;
        aliases.rename_targets(self.start.alias, old, new);
        // The old name goes to a copy, which has a duty too.
        with_duty.extend([old.to_owned(), new.to_owned()]);
        let writer = self.writers.remove(old).expect("the use writes it");
        self.writers.insert(new.to_owned(), writer);
        Ok(())
    }

    fn backend_of(&self, tensor: &str) -> Backend {
        let writer = self.writers.get(tensor).map(|&(node, _)| &self.expander.graph.nodes[node]);
        match writer.map(|row| row.backend).or(self.at_use.backend) {
            None | Some(Backend::Cpu) => Backend::Cpu,
            Some(_) => Backend::Gpu,
        }
    }

    fn resolve(&self, name: &str) -> Outcome<String> {
        self.expander.aliases.resolve_one(name, self.at_use.scope.budget)
    }

    fn site(&self) -> Site {
        self.at_use.site(self.row.span)
    }
}

/// `""`, for zero, is what an output has anyway.
fn set_otherwise(node: &mut NodeRow, output: usize, name: &str) {
    if name.is_empty() {
        return;
    }
    let mut all = std::mem::take(&mut node.otherwise).into_vec();
    all.resize(mentions::written(node).len().max(all.len()), Text::default());
    all[output] = name.to_owned().into();
    node.otherwise = all.into();
}
