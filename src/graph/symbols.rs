//! The two namespaces, of nodes and of tensors, and what each node refers to in them.

use std::{borrow::Cow, collections::hash_map::Entry, ops::Range};

use foldhash::{HashMap, HashMapExt};

use super::syntax::{GraphFile, NodeRow};
use crate::{
    ops::{self, Builtin, SOURCE_KEYS, image::ReadImages},
    program::{TensorId, is_valid_name},
    text::{At, Diagnostic, Diagnostics},
};

/// How many names on each side of an unknown one are tried for "did you mean".
const NEARBY: usize = 5_000;

/// Where a tensor is declared.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Input(usize),
    Constant(usize),
    Weight(usize),
    State(usize),
    /// A node, and a position among its outputs.
    Node(usize, usize),
}

impl Origin {
    pub fn at(self) -> At<'static> {
        match self {
            Self::Input(position) => At::top("inputs").item(position),
            Self::Constant(position) => At::top("constants").item(position),
            Self::Weight(position) => At::top("weights").item(position),
            Self::State(position) => At::top("state").item(position),
            Self::Node(node, position) => at_node(node).field("outputs").item(position),
        }
    }
}

pub(super) fn at_node(node: usize) -> At<'static> {
    At::top("nodes").item(node)
}

/// Where a node mentions a name.
#[derive(Clone, Copy)]
pub(super) enum Mention {
    Input(usize),
    Param(&'static str),
    When,
    Otherwise(usize),
    After(usize),
}

impl Mention {
    pub fn at(self, node: usize) -> At<'static> {
        match self {
            Self::Input(position) => at_node(node).field("inputs").item(position),
            Self::Param(name) => at_node(node).field("params").field(name),
            Self::When => at_node(node).field("when"),
            Self::Otherwise(position) => at_node(node).field("otherwise").item(position),
            Self::After(position) => at_node(node).field("after").item(position),
        }
    }
}

/// The built-in operator that a graph may mean by `op`.
pub(super) fn public_builtin(node: &NodeRow) -> Option<&'static Builtin> {
    if node.is_external() { None } else { ops::find(&node.op).filter(|found| !found.internal) }
}

/// The tensors that a node reads, in the order of its step's inputs; then its `after`.
pub(super) fn mentions<'a>(node: &'a NodeRow) -> impl Iterator<Item = (Mention, &'a str)> {
    let table = public_builtin(node).map_or(&[][..], |builtin| builtin.params);
    let params = table.iter().filter(|param| param.takes_tensor).filter_map(|param| {
        Some((Mention::Param(param.name), node.params.get(param.name)?.as_str()?))
    });
    let inputs = node.inputs.iter().enumerate().map(|(at, name)| (Mention::Input(at), &**name));
    let after = node.after.iter().enumerate().map(|(at, name)| (Mention::After(at), &**name));
    let when = node.when.iter().map(|name| (Mention::When, &**name));
    let otherwise = node.otherwise.iter().enumerate().filter(|(_, name)| !name.is_empty());
    let otherwise = otherwise.map(|(at, name)| (Mention::Otherwise(at), &**name));
    inputs.chain(params).chain(when).chain(otherwise).chain(after)
}

pub(super) struct Symbols<'a> {
    graph: &'a GraphFile<'a>,
    nodes: HashMap<&'a str, usize>,
    tensors: HashMap<Cow<'a, str>, TensorId>,
    /// By tensor: the inputs, constants, weights and states, then each node's outputs.
    declared: Vec<(Cow<'a, str>, Origin)>,
    /// By node, and one past the last.
    first_output: Vec<usize>,
    /// The source's later outputs get their names last, since older graphs were free to use them.
    yielding: Vec<TensorId>,
}

impl<'a> Symbols<'a> {
    pub fn declare(graph: &'a GraphFile<'a>, errors: &Diagnostics) -> Self {
        let count = graph.nodes.len();
        let mut symbols = Self {
            graph,
            nodes: HashMap::with_capacity(count),
            tensors: HashMap::with_capacity(count),
            declared: Vec::with_capacity(count),
            first_output: Vec::with_capacity(count + 1),
            yielding: Vec::new(),
        };
        for (position, input) in graph.inputs.iter().enumerate() {
            symbols.add_tensor(Cow::Borrowed(&input.name), Origin::Input(position), Some(errors));
        }
        for (position, constant) in graph.constants.iter().enumerate() {
            let origin = Origin::Constant(position);
            symbols.add_tensor(Cow::Borrowed(&constant.name), origin, Some(errors));
        }
        for (position, weight) in graph.weights.iter().enumerate() {
            symbols.add_tensor(Cow::Borrowed(&weight.name), Origin::Weight(position), Some(errors));
        }
        for (position, state) in graph.state.iter().enumerate() {
            symbols.add_tensor(Cow::Borrowed(&state.name), Origin::State(position), Some(errors));
        }
        for (index, node) in graph.nodes.iter().enumerate() {
            symbols.add_node(index, node, errors);
        }
        symbols.first_output.push(symbols.declared.len());
        for id in std::mem::take(&mut symbols.yielding) {
            symbols.tensors.entry(symbols.declared[id.index()].0.clone()).or_insert(id);
        }
        symbols
    }

    fn add_node(&mut self, index: usize, node: &'a NodeRow, errors: &Diagnostics) {
        let at = |node| at_node(node).field("name");
        let first = *self.nodes.entry(&node.name).or_insert(index);
        if first != index {
            errors.report(|| Diagnostic::duplicate(at(index), "nodes", &node.name, at(first)));
        }
        let is_fine = check_name(&node.name, || at(index), errors) && first == index;
        self.first_output.push(self.declared.len());
        let suffixes = public_builtin(node).map_or(&[][..], |builtin| builtin.output_suffixes);
        let implied = if node.is_external() { 0 } else { 1 + suffixes.len() };
        for position in 0..implied.max(node.outputs.len()) {
            // A fault in the node's name is not reported again for outputs named after it.
            let (name, report) = match node.outputs.get(position) {
                Some(output) => (Cow::Borrowed(&*output.name), true),
                None if position == 0 => (Cow::Borrowed(&*node.name), is_fine),
                None => (format!("{}.{}", node.name, suffixes[position - 1]).into(), is_fine),
            };
            let is_later = position > SOURCE_KEYS && position >= node.outputs.len();
            if is_later && &*node.op == ReadImages::AS_IN_A_GRAPH.0 {
                self.yielding.push(TensorId::new(self.declared.len()));
                self.declared.push((name, Origin::Node(index, position)));
            } else {
                self.add_tensor(name, Origin::Node(index, position), report.then_some(errors));
            }
        }
    }

    fn add_tensor(&mut self, name: Cow<'a, str>, origin: Origin, errors: Option<&Diagnostics>) {
        let at = |origin: Origin| origin.at().field("name");
        if let Some(errors) = errors {
            check_name(&name, || at(origin), errors);
        }
        match (self.tensors.entry(name.clone()), errors) {
            (Entry::Vacant(free), _) => _ = free.insert(TensorId::new(self.declared.len())),
            (Entry::Occupied(taken), Some(errors)) => {
                let first = self.declared[taken.get().index()].1;
                errors.report(|| Diagnostic::duplicate(at(origin), "tensors", &name, at(first)));
            }
            (Entry::Occupied(_), None) => {}
        }
        self.declared.push((name, origin));
    }

    pub fn tensor_count(&self) -> usize {
        self.declared.len()
    }

    pub fn name(&self, tensor: TensorId) -> &str {
        &self.declared[tensor.index()].0
    }

    pub fn origin(&self, tensor: TensorId) -> Origin {
        self.declared[tensor.index()].1
    }

    pub fn outputs(&self, node: usize) -> impl ExactSizeIterator<Item = TensorId> + use<> {
        (self.first_output[node]..self.first_output[node + 1]).map(TensorId::new)
    }

    pub fn tensor(&self, name: &str) -> Option<TensorId> {
        self.tensors.get(name).copied()
    }

    pub fn node(&self, name: &str) -> Option<usize> {
        self.nodes.get(name).copied()
    }

    /// Describes an unknown tensor, mentioned at the node `near` or past the last one.
    pub fn unknown_tensor<'d>(&self, at: At<'d>, name: &str, near: usize) -> Diagnostic<'d> {
        let Some(node) = self.node(name) else {
            let nearby = &self.declared[around(self.first_output[near], self.declared.len())];
            let names = nearby.iter().map(|(name, _)| &**name);
            // A later output, such as `images.labels`, is often named by its suffix alone.
            let has_suffix = |full: &&str| full.rsplit_once('.').is_some_and(|(_, it)| it == name);
            let unknown = Diagnostic::unknown(at, "tensor", name, names.clone());
            return match names.clone().find(has_suffix) {
                Some(full) => unknown.help(format!("did you mean `{full}`?")),
                None => unknown,
            };
        };
        Diagnostic::unknown(at, "tensor", name, []).help(match self.outputs(node).next() {
            Some(output) => format!("`{name}` is a node; it writes `{}`", self.name(output)),
            None => format!("`{name}` is a node without outputs; declare its `outputs`, or follow it with `after`"),
        })
    }

    pub fn unknown_node<'d>(&self, at: At<'d>, name: &str, near: usize) -> Diagnostic<'d> {
        let nodes = &self.graph.nodes;
        let Some(tensor) = self.tensor(name) else {
            let nearby = &nodes[around(near, nodes.len())];
            return Diagnostic::unknown(at, "node", name, nearby.iter().map(|node| &*node.name));
        };
        Diagnostic::unknown(at, "node", name, []).help(match self.origin(tensor) {
            Origin::Node(node, _) => {
                format!("`{name}` is a tensor; `{}` writes it", nodes[node].name)
            }
            _ => format!("`{name}` is a tensor; to read it, use `inputs`"),
        })
    }
}

fn around(position: usize, length: usize) -> Range<usize> {
    position.saturating_sub(NEARBY)..length.min(position + NEARBY)
}

pub(super) fn check_name<'d>(name: &str, at: impl Fn() -> At<'d>, errors: &Diagnostics) -> bool {
    let valid = is_valid_name(name);
    if !valid {
        let fault = if name.is_empty() { "be empty" } else { "hold a control character" };
        errors.report(|| Diagnostic::new(at(), format!("a name cannot {fault}")));
    }
    valid
}
