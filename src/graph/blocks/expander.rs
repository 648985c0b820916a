//! Writes out the rows of a graph, with those of each use's block in the use's place.

use foldhash::HashSet;

use super::{
    after::Group,
    aliases::{Aliases, Name, Target},
    fault::{Fault, Outcome},
    frame::Frame,
    imports::File,
    library::is_use,
    reader::{optional, read},
    term::Term,
    uses::{Context, Use},
    wiring::{chained_inputs, counted, inputs, name_and_prefix, name_of_use},
};
use crate::{graph::syntax::GraphFile, text::Sources};

pub(super) struct Expander<'a> {
    pub context: Context<'a>,
    pub files: &'a [File],
    pub sources: &'a mut Sources,
    pub graph: GraphFile<'static>,
    pub aliases: Aliases,
    pub groups: Vec<Group>,
    /// The tensors whose value while they are skipped is relied on.
    pub with_duty: HashSet<String>,
}

/// What one repetition leaves for later ones, and for the rows after the use.
struct Repetition {
    name: Name,
    outputs: Vec<Name>,
}

impl<'a> Expander<'a> {
    /// Adds the rows of the graph's own file.
    pub fn add_graph(&mut self, frame: Frame) -> Outcome<()> {
        let (root, scope) = (&self.files[0].root, frame.scope);
        root.required("nodes")?;
        self.graph.name = optional(root, "name", scope)?.unwrap_or_default();
        for term in root.list("dims")? {
            self.graph.dims.push(read(term, scope)?);
        }
        for term in root.list("inputs")? {
            self.graph.inputs.push(read(term, scope)?);
            self.note("inputs", term, frame);
        }
        self.add_body(root, frame)?;
        for term in root.list("outputs")? {
            self.graph.outputs.push(read(term, scope)?);
            self.note("outputs", term, frame);
        }
        Ok(())
    }

    /// Notes where the latest row of `list` was written.
    fn note(&mut self, list: &'static str, term: &Term, frame: Frame) {
        self.sources.rows.entry(list).or_default().push(frame.site(term.span));
    }

    /// Adds the rows that graphs and blocks both have.
    fn add_body(&mut self, body: &'a Term, frame: Frame) -> Outcome<()> {
        for term in body.list("constants")? {
            self.graph.constants.push(frame.constant(term)?);
            self.note("constants", term, frame);
        }
        for term in body.list("weights")? {
            self.graph.weights.push(frame.weight(term)?);
            self.note("weights", term, frame);
        }
        for term in body.list("state")? {
            self.graph.state.push(frame.state(term)?);
            self.note("state", term, frame);
        }
        for term in body.list("nodes")? {
            if is_use(term) {
                self.add_use(term, frame).map_err(|fault| fault.at(term.span))?;
            } else {
                let mut node = frame.node(term)?;
                self.inherit_condition(&mut node, frame.site(term.span), frame)?;
                self.graph.nodes.push(node);
                self.note("nodes", term, frame);
            }
        }
        Ok(())
    }

    fn add_use(&mut self, row: &'a Term, frame: Frame) -> Outcome<()> {
        let used = Use::read(row, frame.scope, self.context)?;
        let name = name_of_use(row, frame)?;
        let chain = chained_inputs(&used)?;
        let start = self.graph.nodes.len();
        // What the chained inputs read next.
        let mut carried = Vec::new();
        if !chain.is_empty() {
            let inputs = inputs(&used, Frame { scope: &used.scope_at(0, frame.scope), ..frame })?;
            carried = chain.iter().map(|&position| inputs[position].clone()).collect();
        }
        let mut done = Vec::new();
        for index in 0..used.count() {
            let at_use = Frame { scope: &used.scope_at(index, frame.scope), ..frame };
            let add = || {
                let mut inputs = inputs(&used, at_use)?;
                for (&position, tensor) in chain.iter().zip(carried) {
                    inputs[position] = tensor;
                }
                self.add_repetition(&used, &name, index, inputs, at_use)
            };
            let repetition = add().map_err(|fault| used.blame(index, fault))?;
            carried = repetition.outputs.clone();
            done.push(repetition);
        }
        if done.is_empty() && !chain.is_empty() {
            let at_use = Frame { scope: &used.scope_at(0, frame.scope), ..frame };
            if let Some(when) = &self.condition_of_use(row, &name.text, at_use)? {
                let mut skipped = self.skipped(row, at_use, when, self.start());
                carried = skipped.settle_outputs(&name.text, carried)?;
            }
        }
        let results = if used.repeat.is_some() && chain.is_empty() {
            side_by_side(&done, used.block.term.list("outputs")?.len())
        } else {
            carried.into_iter().map(Target::One).collect()
        };
        if used.repeat.is_some() {
            let nodes = start..self.graph.nodes.len();
            let after = if nodes.is_empty() { common_after(&used, frame)? } else { Vec::new() };
            self.groups.push(Group { name: name.clone(), nodes, after });
        }
        self.name_results(&used, name, results, frame)
    }

    fn add_repetition(
        &mut self,
        used: &Use<'a>,
        name_of_use: &Name,
        index: u64,
        inputs: Vec<Name>,
        at_use: Frame,
    ) -> Outcome<Repetition> {
        let (block, budget) = (used.block, at_use.scope.budget);
        let (name, prefix) = name_and_prefix(used, name_of_use, index, at_use)?;
        let scope = &used.scope_inside(at_use.scope)?;
        let file = &self.files[block.file()];
        let of_import = match block.file() {
            0 => None,
            number => optional(&file.root, "backend", &self.context.scopes[number])?,
        };
        let backend = optional(block.term, "backend", scope)?
            .or(optional(used.row, "backend", at_use.scope)?)
            .or(of_import)
            .or(at_use.backend);
        let when = self.condition_of_use(used.row, &name.text, at_use)?;
        let within = Some(self.sources.uses.len());
        self.sources.uses.push(used.site(index, at_use.within));
        let frame = Frame {
            scope,
            prefix: &prefix,
            name: &name.text,
            folder: &file.folder,
            backend,
            priority: optional(used.row, "priority", at_use.scope)?.or(at_use.priority),
            when: when.as_deref().or(at_use.when),
            within,
        };
        let start = self.start();
        for (alias, tensor) in frame.names(block.term, "inputs")?.into_iter().zip(inputs) {
            self.aliases.add(alias, Target::One(tensor), budget)?;
        }
        self.add_body(block.term, frame)?;
        let mut outputs = frame.names(block.term, "outputs")?;
        let own_states = block.term.list("state")?.len();
        if let Some(in_force) = frame.when.filter(|_| when.is_some() || own_states > 0) {
            let mut skipped = self.skipped(used.row, at_use, in_force, start);
            skipped.keep_states(own_states)?;
            if when.is_some() {
                outputs = skipped.settle_outputs(&name.text, outputs)?;
            }
        }
        let (nodes, after) = (start.node..self.graph.nodes.len(), at_use.names(used.row, "after")?);
        self.groups.push(Group { name: name.clone(), nodes, after });
        if let (Some(first), Some(_)) = (outputs.first(), used.repeat) {
            self.aliases.add(name.clone(), Target::One(first.clone()), budget)?;
        }
        Ok(Repetition { name, outputs })
    }

    /// Names the results as the use's `outputs` does, or else the first after the use.
    fn name_results(
        &mut self,
        used: &Use,
        name: Name,
        results: Vec<Target>,
        frame: Frame,
    ) -> Outcome<()> {
        let mut names = frame.names(used.row, "outputs")?;
        if names.len() > results.len() {
            let title = format!("this use has {}", counted(results.len(), "output"));
            return Err(Fault::new(title).at(used.row.span_of("outputs")));
        }
        if names.is_empty() {
            names.push(name);
        }
        for (name, result) in names.into_iter().zip(results) {
            self.aliases.add(name, result, frame.scope.budget)?;
        }
        Ok(())
    }
}

/// The names in a repeated use's `after` that do not depend on the index.
fn common_after(used: &Use, frame: Frame) -> Outcome<Vec<Name>> {
    let at = |index| {
        Frame { scope: &used.scope_at(index, frame.scope), ..frame }.names(used.row, "after")
    };
    let pairs = at(0)?.into_iter().zip(at(1)?);
    Ok(pairs.filter(|(first, second)| first.text == second.text).map(|(name, _)| name).collect())
}

/// For each of a block's outputs, that of every repetition.
fn side_by_side(done: &[Repetition], outputs: usize) -> Vec<Target> {
    // The first goes by the repetition's own name.
    let pick =
        |it: &Repetition, output| if output == 0 { &it.name } else { &it.outputs[output] }.clone();
    (0..outputs)
        .map(|output| Target::Each(done.iter().map(|it| pick(it, output)).collect()))
        .collect()
}
