//! Gives each tensor its type and each node its step.
//!
//! A node that has an error leaves its outputs without types, and their readers are passed over in
//! silence, so that one mistake gets one diagnostic.

mod builtin;
mod condition;
mod constant;
mod external;
mod kernel;
mod lasting;
mod pictures;
mod sharing;
mod types;

use std::path::{Path, PathBuf};

use foldhash::HashMap;

pub(super) use self::sharing::{check_overwrites, overwritten_copies};
use super::{
    symbols::{self, Mention, Origin, Symbols, at_node, check_name},
    syntax::{GraphFile, NodeRow},
};
use crate::{
    Result,
    ops::{BATCH, image::Chain},
    program::{
        Backend, Fault, FreshNames, Memory, Operator, Place, Program, Step, StepId, StreamId,
        Tensor, TensorId, rules,
    },
    tensor::Dim,
    text::{At, Diagnostic, Diagnostics},
};

/// A graph's program, dead nodes and all.
pub(super) struct Translated {
    pub program: Program,
    /// For each step, its node; `None` for one that the front end added.
    pub nodes: Vec<Option<usize>>,
    /// The files that constants and kernels came from.
    pub files: Vec<PathBuf>,
    /// Warnings about nodes' parameters.
    pub doubts: Vec<(usize, String)>,
}

struct Translator<'a> {
    graph: &'a GraphFile<'a>,
    symbols: &'a Symbols<'a>,
    errors: &'a Diagnostics<'a>,
    /// What paths in the graph are relative to.
    folder: &'a Path,
    dims: Vec<Dim>,
    /// The declared tensors, then added ones. `None` until typed, and after an error.
    tensors: Vec<Option<Tensor>>,
    steps: Vec<Step>,
    nodes: Vec<Option<usize>>,
    /// By node.
    step_of: Vec<Option<StepId>>,
    /// The node that sets `batch`.
    source: Option<usize>,
    /// For each dimension that counts samples, their keys.
    keys: HashMap<Dim, TensorId>,
    /// Where each alias starts in its root, or in the latest copy between the two.
    offsets_in_memory: HashMap<TensorId, u64>,
    step_names: FreshNames,
    tensor_names: FreshNames,
    modules: kernel::Modules,
    constant_bytes: u64,
    files: Vec<PathBuf>,
    doubts: Vec<(usize, String)>,
    /// The image operators' steps, by their outputs.
    picture_steps: HashMap<TensorId, StepId>,
    /// For each declared tensor, whether something may read it while its node is skipped.
    is_seen: Vec<bool>,
}

/// What a node's names stand for.
struct Edges {
    inputs: Vec<TensorId>,
    outputs: Vec<TensorId>,
    after: Vec<StepId>,
    /// If not, an earlier node has an error, and `inputs` lacks some.
    inputs_are_typed: bool,
}

impl Edges {
    fn into_step(self, node: &NodeRow, operator: Operator) -> Step {
        let Self { inputs, outputs, after, .. } = self;
        Step { inputs, outputs, after, ..Step::new(node.name.to_string(), operator, node.backend) }
    }
}

/// Translates the nodes in `order`, and fails with every error of this and the earlier passes.
pub(super) fn translate(
    graph: &GraphFile,
    symbols: &Symbols,
    order: &[usize],
    folder: &Path,
    errors: &Diagnostics,
) -> Result<Translated> {
    let declared = (0..symbols.tensor_count()).map(|id| symbols.name(TensorId::new(id)));
    let mut translator = Translator {
        graph,
        symbols,
        errors,
        folder,
        dims: Vec::new(),
        tensors: vec![None; symbols.tensor_count()],
        steps: Vec::with_capacity(order.len()),
        nodes: Vec::with_capacity(order.len()),
        step_of: vec![None; order.len()],
        source: None,
        keys: HashMap::default(),
        offsets_in_memory: HashMap::default(),
        step_names: FreshNames::new(graph.nodes.iter().map(|node| &*node.name)),
        tensor_names: FreshNames::new(declared),
        modules: kernel::Modules::default(),
        constant_bytes: 0,
        files: Vec::new(),
        doubts: Vec::new(),
        picture_steps: HashMap::default(),
        is_seen: condition::seen_when_skipped(graph, symbols),
    };
    if !graph.name.is_empty() {
        check_name(&graph.name, || At::top("name"), errors);
    }
    translator.declare_dims();
    translator.find_source();
    translator.inputs_and_constants();
    translator.weights_and_states();
    // Random nodes take their keys from the source without naming it, so it goes first if it can.
    let follows_nothing = |node: &NodeRow| node.after.is_empty() && node.when.is_none();
    let early = translator.source.filter(|&source| follows_nothing(&graph.nodes[source]));
    for node in early.into_iter().chain(order.iter().copied().filter(|&node| Some(node) != early)) {
        translator.node(node);
    }
    translator.link_states();
    let outputs = translator.outputs();
    errors.finish()?;
    let Translator { dims, tensors, steps, nodes, files, doubts, .. } = translator;
    let tensors: Vec<_> =
        tensors.into_iter().map(|it| it.expect("an untyped tensor has an error")).collect();
    let name = graph.name.to_string();
    let (tensors, steps) = (tensors.into(), steps.into());
    let program = Program { name, dims, tensors, steps, outputs, ..Program::default() };
    Ok(Translated { program, nodes, files, doubts })
}

impl Translator<'_> {
    fn inputs_and_constants(&mut self) {
        let graph = self.graph;
        for (position, input) in graph.inputs.iter().enumerate() {
            let at = Origin::Input(position).at();
            let Some(ty) = self.declared_type(input.dtype, &input.shape, at) else { continue };
            if let Some(source) = self.source.filter(|_| ty.has_dim(BATCH)) {
                self.errors.report(|| {
                    Diagnostic::new(
                        at.field("shape"),
                        format!("an input cannot use `{BATCH}` here"),
                    )
                    .also(at_node(source).field("name"), "this source sets it as it runs")
                });
            }
            let (name, memory) = (input.name.to_string(), Memory::on(input.device));
            self.tensors[position] = Some(Tensor::new(name, ty, memory, Place::Input));
        }
        for (position, constant) in graph.constants.iter().enumerate() {
            let at = Origin::Constant(position).at();
            self.tensors[graph.inputs.len() + position] = self.constant(constant, at);
        }
    }

    fn node(&mut self, index: usize) {
        let node = &self.graph.nodes[index];
        if let Some(cost_us) = node.cost_us {
            self.obeys(rules::cost(cost_us), at_node(index));
        }
        if let Some(priority) = node.priority {
            self.obeys(rules::priority(priority.into()), at_node(index));
        }
        if let Some(stream) = node.stream {
            self.obeys(rules::pinned(stream, node.backend), at_node(index));
        }
        let edges = self.edges(index, node);
        let step = if node.is_external() {
            self.external(index, edges)
        } else {
            self.builtin(index, edges)
        };
        let Some(mut step) = step.filter(|step| self.follows_source(index, step)) else { return };
        if let Some(cost_us) = node.cost_us {
            step.set_cost(cost_us.abs());
        }
        if step.only_makes_views() {
            step.set_cost(0.0);
        }
        self.place(index, &mut step);
        let copies = self.add_condition(index, &mut step);
        let Some(copies) = copies.filter(|_| self.link_outputs(index, &step).is_some()) else {
            for output in self.symbols.outputs(index) {
                self.tensors[output.index()] = None;
            }
            return;
        };
        self.align_outputs(index);
        self.step_of[index] = Some(self.push(step, Some(index)));
        self.push_copies(index, copies);
    }

    /// Gives a step of the node `index` that node's priority and stream.
    fn place(&self, index: usize, step: &mut Step) {
        let node = &self.graph.nodes[index];
        step.priority = node.priority.and_then(|priority| priority.try_into().ok());
        step.pinned = node.stream.map(StreamId);
    }

    fn align_outputs(&mut self, index: usize) {
        let rows = self.graph.nodes[index].outputs.iter().zip(self.symbols.outputs(index));
        for (position, (row, id)) in rows.enumerate() {
            let Some(alignment) = row.alignment else { continue };
            let at = Origin::Node(index, position).at();
            if self.obeys(rules::alignment(alignment), at).is_none() {
                continue;
            }
            let Some(tensor) = &mut self.tensors[id.index()] else { continue };
            if let Place::Alias(alias) = tensor.place {
                let (name, root) = (&row.name, self.symbols.name(alias.home.root));
                self.errors.report(|| {
                    let title = format!("`{name}` lies in the bytes of `{root}`");
                    Diagnostic::new(at.field("alignment"), title)
                        .help("only a tensor with bytes of its own can state an `alignment`")
                });
            } else {
                tensor.alignment = Some(alignment);
            }
        }
    }

    fn edges(&self, index: usize, node: &NodeRow) -> Edges {
        let mut edges = Edges {
            inputs: Vec::with_capacity(node.inputs.len()),
            outputs: self.symbols.outputs(index).collect(),
            after: Vec::with_capacity(node.after.len()),
            inputs_are_typed: true,
        };
        for (mention, name) in symbols::mentions(node) {
            if let Mention::After(_) = mention {
                edges.after.extend(self.symbols.node(name).and_then(|node| self.step_of[node]));
            } else if let Mention::Input(_) | Mention::Param(_) = mention {
                let typed = self.symbols.tensor(name).filter(|&id| self.typed(id).is_some());
                edges.inputs_are_typed &= typed.is_some();
                edges.inputs.extend(typed);
            }
        }
        edges
    }

    /// Reports a broken rule at its field of the row `at`.
    fn obeys(&self, rule: Result<(), Fault>, at: At) -> Option<()> {
        let Err(Fault { field, message }) = rule else { return Some(()) };
        self.errors.refuse(|| Diagnostic::new(at.field(field), message))
    }

    fn follows_source(&self, index: usize, step: &Step) -> bool {
        let Some(source) = self.source else { return true };
        let has_batch = |&id: &TensorId| self.typed(id).is_some_and(|it| it.ty.has_dim(BATCH));
        let Err(fault) = rules::follows_source(step, has_batch) else { return true };
        self.errors.report(|| {
            Diagnostic::new(at_node(index).field(fault.field), fault.message)
                .also(at_node(source).field("name"), "this source sets it as it runs")
                .help("add such an input; the source's labels will do")
        });
        false
    }

    fn typed(&self, id: TensorId) -> Option<&Tensor> {
        self.tensors[id.index()].as_ref()
    }

    fn push(&mut self, step: Step, node: Option<usize>) -> StepId {
        let is_chain = step.builtin().is_some_and(|op| op.downcast::<Chain>().is_some());
        if is_chain && step.when().is_none() {
            self.picture_steps.insert(step.outputs[0], StepId::new(self.steps.len()));
        }
        self.steps.push(step);
        self.nodes.push(node);
        StepId::new(self.steps.len() - 1)
    }

    fn add_tensor(&mut self, tensor: Tensor) -> TensorId {
        self.tensors.push(Some(tensor));
        TensorId::new(self.tensors.len() - 1)
    }

    /// The scratch of the step `name`, if it has any. `None` after an error.
    fn scratch(
        &mut self,
        name: &str,
        backend: Backend,
        bytes: u64,
        at: At,
    ) -> Option<Option<TensorId>> {
        if bytes == 0 {
            return Some(None);
        }
        let scratch = Tensor::scratch(backend, self.tensor_names.make(name, "scratch"), bytes);
        self.within_limits(&scratch.ty, at)?;
        Some(Some(self.add_tensor(scratch)))
    }

    fn outputs(&mut self) -> Vec<(String, TensorId)> {
        let (graph, errors) = (self.graph, self.errors);
        let at = |position| At::top("outputs").item(position);
        let mut listed_at = HashMap::default();
        let mut outputs = Vec::with_capacity(graph.outputs.len());
        for (position, output) in graph.outputs.iter().enumerate() {
            let (name, source) = (output.name(), output.tensor());
            let Some(id) = self.symbols.tensor(source) else {
                let past_the_nodes = graph.nodes.len();
                errors.report(|| self.symbols.unknown_tensor(at(position), source, past_the_nodes));
                continue;
            };
            if name != source {
                check_name(name, || at(position).field("name"), errors);
            }
            let first = *listed_at.entry(name).or_insert(position);
            let Some(tensor) = &mut self.tensors[id.index()] else { continue };
            if first != position {
                errors.report(|| Diagnostic::duplicate(at(position), "outputs", name, at(first)));
            } else if tensor.ty.is_ragged() {
                let title = format!("output `{name}` has samples of different sizes");
                errors.report(|| {
                    Diagnostic::new(at(position), title)
                        .label(format!("this is {}", tensor.ty))
                        .help("resize or crop the samples to one size first")
                });
            } else if matches!(tensor.place, Place::Arena(_)) {
                tensor.place = Place::Output;
            } else if tensor.place.is_read_only()
                && output.device().is_none_or(|device| device == tensor.memory.device())
            {
                errors.report(|| {
                    Diagnostic::new(at(position), format!("no node writes the output `{name}`"))
                        .also(self.symbols.origin(id).at().field("name"), "it is given here")
                        .help("pass it through a node, or ask for it on the other `device`")
                });
            }
            outputs.push((name.to_owned(), id));
        }
        outputs
    }
}
