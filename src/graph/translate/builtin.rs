//! Nodes of built-in operators: inferred types, tensor parameters, the source and random keys.

use super::{Edges, Translator};
use crate::{
    graph::{
        symbols::{self, Mention, Origin, at_node, public_builtin},
        syntax::NodeRow,
    },
    ops::{
        self, BATCH, Blame, Builtin, Instance, OpError, Params, Rewrite, SALT, SAMPLE_KEYS,
        SOURCE_KEYS, Value,
        image::{self, ReadImages},
    },
    program::{Backend, Operator, Step, Tensor, TensorId, rules},
    tensor::{Dim, TensorType},
    text::{At, Diagnostic},
};

/// How many inputs' types a shape error shows.
const TYPES_SHOWN: usize = 4;

impl Translator<'_> {
    /// Finds the source, and declares its dimension before any shape needs it.
    pub(super) fn find_source(&mut self) {
        for (index, node) in self.graph.nodes.iter().enumerate() {
            let takes_nothing = |builtin: &&Builtin| builtin.host_only && node.inputs.is_empty();
            let Some(builtin) = public_builtin(node).filter(takes_nothing) else { continue };
            // Its faults are reported when its turn comes.
            let op = Instance::new(builtin, node.params.clone(), Vec::new(), &self.dims);
            let Some(spec) = op.ok().and_then(|op| op.source()) else { continue };
            let here = at_node(index).field("name");
            if let Some(first) = self.source {
                self.errors.report(|| {
                    Diagnostic::new(here, "a graph has one source at most")
                        .also(at_node(first).field("name"), "the first is here")
                });
                continue;
            }
            self.source = Some(index);
            let batch = Dim::Named { name: BATCH.into(), max: spec.batch as u64 };
            match self.dims.iter().position(|dim| dim.name() == Some(BATCH)) {
                None => self.dims.push(batch),
                Some(position) if self.dims[position] != batch => {
                    self.errors.report(|| {
                        let at = At::top("dims").item(position).field("max");
                        Diagnostic::new(at, format!("`{BATCH}` has two bounds"))
                            .also(here, format!("this source sets it, up to {}", spec.batch))
                    });
                    self.dims[position] = batch;
                }
                Some(_) => {}
            }
        }
    }

    pub(super) fn builtin(&mut self, index: usize, mut edges: Edges) -> Option<Step> {
        let (node, at) = (&self.graph.nodes[index], at_node(index));
        let builtin = public_builtin(node).or_else(|| self.errors.refuse(|| unknown(node, at)))?;
        if let Some(fault) = misuse(builtin, node, at) {
            return self.errors.refuse(|| fault);
        }
        self.declared_sharing(index)?;
        if !edges.inputs_are_typed {
            return None;
        }
        let mut params = node.params.clone();
        for (position, (mention, _)) in symbols::mentions(node).enumerate() {
            if let Mention::Param(name) = mention {
                params.insert(name.to_owned(), Value::input(position));
            }
        }
        let inputs = self.types(&edges.inputs);
        if let Some(samples) = (builtin.random_over)(&builtin.args(&params, &inputs, &self.dims)) {
            edges.inputs.push(self.sample_keys(&samples, index)?);
            params.insert(SALT.to_owned(), Value::Int(salt(&node.name)));
        }
        let rewrite = match image::is_follower(builtin.name) {
            Some(reads_masks) => self.follow(index, params, edges.inputs[0], reads_masks)?,
            None if builtin.name == image::ONE_OF.name => self.choose(index, params, &edges)?,
            None => Rewrite { builtin, params, inputs: std::mem::take(&mut edges.inputs) },
        };
        edges.inputs = rewrite.inputs;
        let mut op = self.instantiate(rewrite.builtin, rewrite.params, &edges.inputs, index)?;
        let mut types = op.outputs();
        let mut written = types.len();
        if op.source().is_some() {
            // Later outputs are written only if the graph uses one, so other plans stay as they were.
            let full =
                self.instantiate(ReadImages::WITH_ALL_OUTPUTS, op.params().clone(), &[], index)?;
            types = full.outputs();
            let reads_masks = |node: &NodeRow| image::is_follower(&node.op) == Some(true);
            if self.uses_any(&edges.outputs[written..]) || self.graph.nodes.iter().any(reads_masks)
            {
                (op, written) = (full, types.len());
            }
        }
        if types.len() != edges.outputs.len() {
            let title = format!("`{}` has {}", builtin.name, count(types.len(), "output"));
            return self.errors.refuse(|| Diagnostic::new(at.field("outputs"), title));
        }
        for (position, (ty, &id)) in types.into_iter().zip(&edges.outputs).enumerate() {
            let at = Origin::Node(index, position).at();
            self.within_limits(&ty, at)?;
            if let Some(row) = node.outputs.get(position) {
                self.confirm_type((row.dtype, row.shape.as_deref()), &ty, at)?;
            }
            let name = self.symbols.name(id).to_owned();
            self.tensors[id.index()] = Some(Tensor::written_by(node.backend, name, ty));
        }
        if self.source == Some(index) {
            let batch = self.dims.iter().find(|dim| dim.name() == Some(BATCH))?;
            self.keys.insert(batch.clone(), edges.outputs[SOURCE_KEYS]);
        }
        edges.outputs.truncate(written);
        self.estimate(edges.into_step(node, Operator::Builtin(op.clone())), &op, at)
    }

    fn uses_any(&self, tensors: &[TensorId]) -> bool {
        let graph = self.graph;
        let read = graph.nodes.iter().flat_map(symbols::mentions).map(|(_, name)| name);
        let outputs = graph.outputs.iter().map(|output| output.tensor());
        let carried = graph.state.iter().map(|state| &*state.next);
        let mut used = read.chain(outputs).chain(carried).filter_map(|it| self.symbols.tensor(it));
        used.any(|id| tensors.contains(&id))
    }

    pub(super) fn types(&self, tensors: &[TensorId]) -> Vec<TensorType> {
        tensors.iter().filter_map(|&id| Some(self.typed(id)?.ty.clone())).collect()
    }

    pub(super) fn instantiate(
        &mut self,
        builtin: &'static Builtin,
        params: Params,
        inputs: &[TensorId],
        node: usize,
    ) -> Option<Instance> {
        let op = Instance::new(builtin, params, self.types(inputs), &self.dims);
        let op = self.or_refuse(op, node, inputs)?;
        let name = &self.graph.nodes[node].name;
        self.doubts.extend(op.doubts().iter().map(|it| (node, format!("node `{name}`: {it}"))));
        Some(op)
    }

    /// Reports an operator's refusal of a node with these inputs.
    pub(super) fn or_refuse<T>(
        &self,
        result: Result<T, OpError>,
        node: usize,
        inputs: &[TensorId],
    ) -> Option<T> {
        let row = &self.graph.nodes[node];
        match result {
            Ok(value) => Some(value),
            Err(error) => self.errors.refuse(|| refusal(&error, row, node, &self.types(inputs))),
        }
    }

    /// Gives a step the cost and the scratch that its operator asks for.
    pub(super) fn estimate(&mut self, mut step: Step, op: &Instance, at: At) -> Option<Step> {
        let on_device = step.backend == Backend::Gpu;
        // An estimate's digits below a nanosecond would only clutter the plan.
        step.set_cost((op.cost_us(on_device) * 1e3).round() / 1e3);
        let bytes = op.scratch_bytes(on_device);
        step.scratch = self.scratch(&step.name, step.backend, bytes, at.field("name"))?;
        Some(step)
    }

    /// The keys of the samples that `samples` counts, for the random node `user`.
    fn sample_keys(&mut self, samples: &Dim, user: usize) -> Option<TensorId> {
        if let Some(&keys) = self.keys.get(samples) {
            return Some(keys);
        }
        let at = at_node(user);
        if let Some(source) = self.source.filter(|_| samples.name() == Some(BATCH)) {
            // An earlier source without keys has its own error.
            let is_later = source > user && !self.graph.nodes[source].after.is_empty();
            if is_later {
                self.errors.report(|| {
                    Diagnostic::new(
                        at.field("name"),
                        "random samples are drawn before their source",
                    )
                    .also(at_node(source).field("name"), "move this node up")
                });
            }
            return None;
        }
        let builtin = ops::find(SAMPLE_KEYS).expect("random operators come with `sample_keys`");
        let base = format!("samples_{samples}");
        let count = samples.name().map_or(Value::Int(samples.max() as i64), Value::from);
        let op = self.instantiate(builtin, [("samples".to_owned(), count)].into(), &[], user)?;
        let name = self.step_names.make(&base, "keys");
        let mut step = Step::new(name, Operator::Builtin(op.clone()), Backend::Cpu);
        let ty = op.outputs().pop()?;
        self.within_limits(&ty, at.field("name"))?;
        let name = self.tensor_names.make(&base, "keys");
        let keys = self.add_tensor(Tensor::written_by(Backend::Cpu, name, ty));
        step.outputs.push(keys);
        let step = self.estimate(step, &op, at)?;
        self.push(step, None);
        self.keys.insert(samples.clone(), keys);
        Some(keys)
    }
}

/// 64-bit FNV-1a. Random results depend on it, so it never changes.
fn salt(node: &str) -> i64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    node.bytes().fold(0xcbf2_9ce4_8422_2325, mix) as i64
}

fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

fn unknown<'d>(node: &NodeRow, at: At<'d>) -> Diagnostic<'d> {
    let known = ops::all().filter(|builtin| !builtin.internal).map(|builtin| builtin.name);
    Diagnostic::unknown(at.field("op"), "operator", &node.op, known).help(format!(
        "`streamplan ops` lists the built-in ones; your own need a dot, as in `my.{}`",
        node.op
    ))
}

/// What is wrong with a node, whatever its inputs' types.
fn misuse<'d>(builtin: &Builtin, node: &NodeRow, at: At<'d>) -> Option<Diagnostic<'d>> {
    let name = builtin.name;
    let fault = |field, title: String| Diagnostic::new(at.field(field), title);
    Some(if let Err(broken) = rules::builtin_backend(builtin, node.backend) {
        let allowed = if builtin.host_only { "`Cpu`" } else { "`Cpu` or `Gpu`" };
        fault(broken.field, broken.message)
            .help(format!("use {allowed}; the compiler adds the copies"))
    } else if let Err(refusal) = builtin.check_arity(node.inputs.len()) {
        fault("inputs", refusal.message).help(format!("its signature: {}", builtin.signature))
    } else if node.kernel.is_some() {
        fault("kernel", format!("`{name}` is built in, so it takes no `kernel`"))
            .help(format!("give the operator a name with a dot, such as `my.{name}`"))
    } else if node.scratch_bytes > 0 {
        fault("scratch_bytes", format!("`{name}` is built in, so it sizes its own scratch"))
    } else if node.params.contains_key(SALT) {
        Diagnostic::unknown(at.field("params").field(SALT), "parameter", SALT, [])
    } else {
        return None;
    })
}

fn refusal<'d>(
    error: &'d OpError,
    node: &NodeRow,
    index: usize,
    types: &[TensorType],
) -> Diagnostic<'d> {
    let title = format!("node `{}`: {}", node.name, error.message);
    let mut inputs: Vec<_> = (symbols::mentions(node).zip(types))
        .filter(|((mention, _), _)| matches!(mention, Mention::Input(_) | Mention::Param(_)))
        .map(|((mention, _), ty)| (mention.at(index), format!("this is {ty}")))
        .collect();
    let diagnostic = match &error.place {
        Blame::Param(name) => {
            return Diagnostic::new(at_node(index).field("params").field(name), title);
        }
        &Blame::Input(position) if position < inputs.len() => {
            let (at, label) = inputs.remove(position);
            Diagnostic::new(at, title).label(label)
        }
        _ => Diagnostic::new(at_node(index).field("op"), title),
    };
    inputs.into_iter().take(TYPES_SHOWN).fold(diagnostic, |all, (at, label)| all.also(at, label))
}

#[cfg(test)]
mod tests {
    #[test]
    fn salts_match_the_published_fnv_vectors() {
        assert_eq!(super::salt("a") as u64, 0xaf63_dc4c_8601_ec8c);
        assert_eq!(super::salt("foobar") as u64, 0x8594_4171_f739_67e8);
    }
}
