//! A node's `when` and `otherwise`.

use super::Translator;
use crate::{
    graph::{
        symbols::{self, Mention, Symbols, at_node},
        syntax::GraphFile,
    },
    ops::{self, Params, Share},
    program::{Backend, Operator, Step, StepId, Tensor, TensorId, rules},
    text::Diagnostic,
};

/// For each declared tensor, whether something may read it while its node is skipped.
pub(super) fn seen_when_skipped(graph: &GraphFile, symbols: &Symbols) -> Vec<bool> {
    let mut is_seen = vec![false; symbols.tensor_count()];
    if graph.nodes.iter().all(|node| node.when.is_none()) {
        return is_seen;
    }
    let outputs = graph.outputs.iter().map(|output| output.tensor());
    let carried = graph.state.iter().map(|state| &*state.next);
    for id in outputs.chain(carried).filter_map(|name| symbols.tensor(name)) {
        is_seen[id.index()] = true;
    }
    for node in &graph.nodes {
        for (mention, name) in symbols::mentions(node) {
            let Some(id) = symbols.tensor(name) else { continue };
            is_seen[id.index()] |= match (mention, symbols.origin(id)) {
                (Mention::After(_), _) => false,
                (Mention::Input(_) | Mention::Param(_), symbols::Origin::Node(writer, _)) => {
                    graph.nodes[writer].when.as_deref() != node.when.as_deref()
                }
                _ => true,
            };
        }
    }
    is_seen
}

impl Translator<'_> {
    /// The node's condition, once it is typed and fit to be one.
    pub(super) fn when(&self, index: usize) -> Option<TensorId> {
        let id = self.symbols.tensor(self.graph.nodes[index].when.as_deref()?)?;
        rules::condition(self.typed(id)?).is_ok().then_some(id)
    }

    /// Gives the step of the node `index` its condition. Returns the steps that must follow it.
    pub(super) fn add_condition(&mut self, index: usize, step: &mut Step) -> Option<Vec<Step>> {
        let (node, at) = (&self.graph.nodes[index], at_node(index));
        let Some(name) = &node.when else {
            if node.otherwise.is_empty() {
                return Some(Vec::new());
            }
            let title = "`otherwise` needs `when`";
            return self.errors.refuse(|| Diagnostic::new(at.field("otherwise"), title));
        };
        let when = self.symbols.tensor(name)?;
        self.obeys(rules::condition(self.typed(when)?), at)?;
        self.obeys(rules::skippable(step), at)?;
        let mut otherwise = self.otherwise(index, step)?;

        // A view is not written, so it cannot be anything else. Where that shows, it is copied.
        let mut copies = Vec::new();
        for sharing in step.sharing().to_vec() {
            if let Share::View(_) = sharing.how {
                let (output, fallback) =
                    (step.outputs[sharing.output], otherwise[sharing.output].take());
                if self.is_seen[output.index()] {
                    let mut copy = self.copy_of_view(index, output)?;
                    step.outputs[sharing.output] = copy.inputs[0];
                    copy.set_condition(when, &[fallback]);
                    copies.push(copy);
                }
            }
        }
        if !step.only_makes_views() {
            step.set_condition(when, &otherwise);
        } else if let [copy] = &mut copies[..] {
            // The step that does the work has the node's name.
            std::mem::swap(&mut step.name, &mut copy.name);
        }
        Some(copies)
    }

    /// For each output, what it equals when the node is skipped.
    fn otherwise(&self, index: usize, step: &Step) -> Option<Vec<Option<TensorId>>> {
        let (names, at) = (&self.graph.nodes[index].otherwise, at_node(index));
        let (given, wanted) = (names.len(), step.outputs.len());
        if given != 0 && given != wanted {
            let title =
                format!("`otherwise` needs one name for each output: {wanted}, not {given}");
            let diagnostic = Diagnostic::new(at.field("otherwise"), title);
            return self.errors.refuse(|| diagnostic.help("`\"\"` stands for zero"));
        }
        let mut all = vec![None; wanted];
        for (position, &id) in step.outputs.iter().enumerate() {
            let output = self.typed(id)?;
            if let Some(name) = names.get(position).filter(|name| !name.is_empty()) {
                let other = self.symbols.tensor(name)?;
                if let Err(title) = rules::otherwise(output, self.typed(other)?) {
                    let at = at.field("otherwise").item(position);
                    return self.errors.refuse(|| Diagnostic::new(at, title));
                }
                all[position] = Some(other);
            }
            if self.is_seen[id.index()] {
                self.obeys(rules::written_when_skipped(output), at)?;
            }
        }
        Some(all)
    }

    /// A step that writes `output` from a new tensor, which is to be the view in its place.
    fn copy_of_view(&mut self, index: usize, output: TensorId) -> Option<Step> {
        let node = &self.graph.nodes[index];
        let name = self.tensor_names.make(self.symbols.name(output), "view");
        let view = self.add_tensor(Tensor { name, ..self.typed(output)?.clone() });
        let builtin = ops::find(ops::COPY).expect("`copy` is built in");
        let op = self.instantiate(builtin, Params::new(), &[view], index)?;
        let backend = if node.backend == Backend::Cpu { Backend::Cpu } else { Backend::Gpu };
        let name = self.step_names.make(&node.name, "view");
        let mut step = Step::new(name, Operator::Builtin(op.clone()), backend);
        (step.inputs, step.outputs) = (vec![view], vec![output]);
        self.estimate(step, &op, at_node(index))
    }

    /// Adds what [`Self::add_condition`] returned, so that the last one ends the node.
    pub(super) fn push_copies(&mut self, index: usize, copies: Vec<Step>) {
        let mut earlier: Option<StepId> = None;
        for mut copy in copies {
            copy.after.extend(earlier);
            self.place(index, &mut copy);
            earlier = Some(self.push(copy, None));
            self.step_of[index] = earlier;
        }
    }
}
