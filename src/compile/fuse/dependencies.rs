//! What the pass looks up about a program.

use foldhash::HashMap;

use crate::{
    ops::{self, Instance, Params, Role, Value},
    program::{AliasKind, Place, Program, StepId, TensorId},
};

/// A step with more edges or views than this is left alone, which keeps the pass linear.
const MOST_EDGES: usize = 64;

pub(super) struct Dependencies<'a> {
    pub program: &'a Program,
    /// For each step, those just before it and just after it, by data or by `after`.
    pub earlier: Vec<Vec<StepId>>,
    pub later: Vec<Vec<StepId>>,
    writers: Vec<Option<StepId>>,
    roles: Vec<Option<Role>>,
    /// The steps that read a tensor, or a view of it that has no step.
    readers: Vec<Vec<StepId>>,
    /// The views of a tensor that only change its shape, each with a `reshape` that would.
    reshapes: HashMap<TensorId, Vec<(TensorId, Instance)>>,
    /// Whether a tensor must be in memory, whoever reads it.
    is_kept: Vec<bool>,
}

impl<'a> Dependencies<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut graph = Self {
            program,
            earlier: vec![Vec::new(); program.steps.len()],
            later: vec![Vec::new(); program.steps.len()],
            writers: program.writers(),
            roles: program.steps.iter().map(|step| step.builtin()?.role()).collect(),
            readers: vec![Vec::new(); program.tensors.len()],
            reshapes: HashMap::default(),
            is_kept: program
                .tensors
                .iter()
                .map(|it| !matches!(it.place, Place::Arena(_)))
                .collect(),
        };
        for step in program.step_ids() {
            graph.link(step);
        }
        for id in program.tensor_ids() {
            let base = graph.base(id);
            if base != id {
                match reshape(program, base, id) {
                    Some(op) => graph.reshapes.entry(base).or_default().push((id, op)),
                    None => graph.is_kept[base.index()] = true,
                }
            }
        }
        for (index, step) in program.steps.iter().enumerate() {
            let views = step.outputs.first().map_or(0, |&output| graph.reshapes(output).len());
            if graph.earlier[index].len() + graph.later[index].len() + views > MOST_EDGES {
                graph.roles[index] = None;
            }
        }
        graph
    }

    fn link(&mut self, step: StepId) {
        let mut earlier = self.program[step].after.clone();
        for &input in &self.program[step].inputs {
            earlier.extend(self.writers[input.index()]);
            let base = self.base(input);
            if self.readers[base.index()].last() != Some(&step) {
                self.readers[base.index()].push(step);
            }
        }
        earlier.sort_unstable();
        earlier.dedup();
        for first in &earlier {
            self.later[first.index()].push(step);
        }
        self.earlier[step.index()] = earlier;
    }

    /// For a view of the output of a step that may be fused, that output. Else the tensor itself.
    fn base(&self, id: TensorId) -> TensorId {
        match self.writer(id) {
            Some(writer) if self.role(writer).is_some() && self.program.is_view(id) => {
                self.program[writer].outputs[0]
            }
            _ => id,
        }
    }

    pub fn writer(&self, id: TensorId) -> Option<StepId> {
        self.writers[id.index()]
    }

    /// `None` for a step that is never fused.
    pub fn role(&self, step: StepId) -> Option<&Role> {
        self.roles[step.index()].as_ref()
    }

    pub fn readers(&self, id: TensorId) -> &[StepId] {
        &self.readers[id.index()]
    }

    pub fn reshapes(&self, id: TensorId) -> &[(TensorId, Instance)] {
        self.reshapes.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Whether `id`, which one of `members` writes, must still be written if they are one step.
    pub fn is_needed_outside(&self, id: TensorId, members: &[StepId]) -> bool {
        let readers = self.readers(id);
        self.is_kept[id.index()]
            || readers.is_empty()
            || readers.iter().any(|reader| !members.contains(reader))
    }

    /// The steps that give `step` data or take its own, and could share a pass with it.
    pub fn neighbours(&self, step: StepId) -> impl Iterator<Item = StepId> {
        let producers = self.program[step].inputs.iter().filter_map(|&input| self.writer(input));
        let readers = self.readers(self.program[step].outputs[0]).iter().copied();
        let is_alike = move |&other: &StepId| self.program[other].runs_like(&self.program[step]);
        producers.chain(readers).filter(is_alike).filter(|&other| match self.role(other) {
            Some(Role::Elementwise(_) | Role::Slice { .. } | Role::Transpose { .. }) => true,
            Some(Role::Product | Role::Reduction) | None => false,
        })
    }
}

/// The operator that makes `view` of `base`, if it is all of that.
fn reshape(program: &Program, base: TensorId, view: TensorId) -> Option<Instance> {
    let (from, to) = (&program[base].ty, &program[view].ty);
    if program.alias(view)?.kind != AliasKind::View(0) || from.dtype != to.dtype {
        return None;
    }
    let axes =
        to.shape.iter().map(|dim| dim.name().map_or(Value::Int(dim.max() as i64), Value::from));
    let params = Params::from([("shape".to_owned(), Value::List(axes.collect()))]);
    Instance::new(ops::find("reshape")?, params, vec![from.clone()], &program.dims).ok()
}
