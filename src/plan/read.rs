//! From a plan file to a program. This resolves names and parses operators; the checker judges
//! the rest.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::{HashMap, HashMapExt};

use super::{
    in_file,
    syntax::{Arenas, KernelRow, PlaceRow, PlanFile, STATED_ONE, StepRow, TensorRow},
};
use crate::{
    Error, ErrorKind, Result, check,
    ops::{self, Blame, Instance, OpError},
    program::{
        Alias, AliasKind, CopyKind, External, Fault, Home, MAX_DIMS, Operator, Place, Program,
        Settings, Step, StepId, StreamId, Tensor, TensorId, UNSTATED_COST_US, UserKernel,
        rows::Axis, rules,
    },
    tensor::{Dim, TensorType},
    text::{At, Diagnostic, Diagnostics, SourceFile, Text, VERSION},
};

/// The names of steps or of tensors.
struct Namespace<'a> {
    what: &'static str,
    positions: HashMap<&'a str, usize>,
    errors: &'a Diagnostics<'a>,
}

impl<'a> Namespace<'a> {
    /// `list` is the top-level field that holds the rows.
    fn new(
        (what, list): (&'static str, &'static str),
        names: impl ExactSizeIterator<Item = &'a Text<'a>>,
        errors: &'a Diagnostics<'a>,
    ) -> Self {
        let at = |position| At::top(list).item(position).field("name");
        let mut positions = HashMap::with_capacity(names.len());
        for (position, name) in names.enumerate() {
            if let Some(first) = positions.insert(&**name, position) {
                errors.report(|| Diagnostic::duplicate(at(position), list, name, at(first)));
            }
        }
        Self { what, positions, errors }
    }

    fn find<'d>(&self, name: &str, at: impl FnOnce() -> At<'d>) -> Option<usize> {
        let found = self.positions.get(name).copied();
        found.or_else(|| self.errors.refuse(|| Diagnostic::unknown(at(), self.what, name, [])))
    }

    /// Finds each name in the list at `at`, leaving out those that it reports.
    fn find_all<T>(&self, names: &[Text], at: At, id: fn(usize) -> T) -> Vec<T> {
        let found = |(position, name): (usize, &Text)| self.find(name, || at.item(position));
        names.iter().enumerate().filter_map(found).map(id).collect()
    }
}

struct Reader<'a> {
    errors: &'a Diagnostics<'a>,
    steps: Namespace<'a>,
    tensors: Namespace<'a>,
    dims: Vec<Dim>,
    modules: Vec<Arc<str>>,
}

pub(super) fn program(file: SourceFile) -> Result<Program> {
    let plan: PlanFile = file.parse(VERSION, |plan: &PlanFile| plan.version)?;
    if plan.dims.len() > MAX_DIMS {
        let message = format!("{} has more than {MAX_DIMS} dimensions", file.label);
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let errors = &Diagnostics::new(file);
    let reader = Reader {
        errors,
        steps: Namespace::new(("step", "steps"), plan.steps.iter().map(|row| &row.name), errors),
        tensors: Namespace::new(
            ("tensor", "tensors"),
            plan.tensors.iter().map(|row| &row.name),
            errors,
        ),
        dims: (plan.dims.iter())
            .map(|row| Dim::Named { name: Arc::from(&*row.name), max: row.max })
            .collect(),
        // PTX spans lines, whose endings a checkout may have changed.
        modules: plan.modules.iter().map(|ptx| ptx.replace("\r\n", "\n").into()).collect(),
    };
    let tensors = plan.tensors.iter().enumerate();
    let tensors: Vec<_> =
        tensors.map(|(at, row)| reader.tensor(row, At::top("tensors").item(at))).collect();
    // An operator would be refused for any fault in its inputs' types.
    errors.finish()?;
    check::prove_tensors(&reader.dims, &tensors).map_err(|fault| in_file(file.label, &fault))?;
    let mut steps = Vec::with_capacity(plan.steps.len());
    for (position, row) in plan.steps.iter().enumerate() {
        steps.extend(reader.step(row, &tensors, At::top("steps").item(position)));
    }
    let outputs = plan.outputs.iter().enumerate().filter_map(|(position, row)| {
        let at = || At::top("outputs").item(position).field("tensor");
        Some((row.name.to_string(), TensorId::new(reader.tensors.find(&row.tensor, at)?)))
    });
    let outputs = outputs.collect();
    errors.finish()?;
    let PlanFile { policy, max_streams, max_memory, alignment, fusion, streams, width, .. } = plan;
    let Arenas { device, pinned, host } = plan.arenas;
    let mut program = Program {
        final_alignments: Default::default(),
        name: plan.name.to_string(),
        dims: reader.dims,
        tensors: tensors.into(),
        steps: steps.into(),
        outputs,
        settings: Settings { policy, max_streams, max_memory, alignment, fusion },
        streams,
        width,
        arenas: [device, pinned, host],
    };
    if let Err(id) = program.find_homes() {
        let title = format!("tensor `{}` lies in its own bytes", program[id].name);
        errors
            .report(|| Diagnostic::new(At::top("tensors").item(id.index()).field("place"), title));
    }
    errors.finish().map(|()| program)
}

// After reporting an error these go on with a stand-in, which `finish` keeps from being used.
impl Reader<'_> {
    fn shape(&self, axes: &[Axis], at: At) -> Vec<Dim> {
        let unknown = |name| {
            self.errors.report(|| Diagnostic::unknown(at, "dimension", name, []));
            Dim::Fixed(0)
        };
        axes.iter().map(|axis| axis.resolve(&self.dims).unwrap_or_else(unknown)).collect()
    }

    fn tensor(&self, row: &TensorRow, at: At) -> Tensor {
        let place = self.place(&row.place, at.field("place"));
        let ty = TensorType::new(row.dtype, self.shape(&row.shape, at.field("shape")));
        Tensor {
            name: row.name.to_string(),
            ty,
            memory: row.memory,
            place,
            alignment: row.alignment,
        }
    }

    fn place(&self, row: &PlaceRow, at: At) -> Place {
        let tensor = |name: &Text| TensorId::new(self.tensors.find(name, || at).unwrap_or(0));
        let decode = |text: &Text| {
            BASE64_STANDARD.decode(&**text).unwrap_or_else(|cause| {
                self.errors.report(|| Diagnostic::new(at, format!("this is not base64: {cause}")));
                Vec::new()
            })
        };
        // Its home is found once all tensors are read.
        let alias = |kind, name| {
            let of = tensor(name);
            Place::Alias(Alias { kind, of, home: Home::own(of) })
        };
        match row {
            PlaceRow::Input => Place::Input,
            PlaceRow::Output => Place::Output,
            PlaceRow::Arena(offset) => Place::Arena(*offset),
            PlaceRow::Constant(text) => Place::Constant(decode(text)),
            PlaceRow::Weight(key) => Place::Weight(key.to_string()),
            PlaceRow::State { next, values } => Place::State {
                next: tensor(next),
                values: values.as_ref().map_or_else(Vec::new, decode),
            },
            PlaceRow::View(of, offset) => alias(AliasKind::View(*offset), of),
            PlaceRow::Overwrites(of) => alias(AliasKind::Overwrites, of),
            PlaceRow::Replaces(of) => alias(AliasKind::Replaces, of),
        }
    }

    fn step(&self, row: &StepRow, tensors: &[Tensor], at: At) -> Option<Step> {
        let inputs = self.tensors.find_all(&row.inputs, at.field("inputs"), TensorId::new);
        let outputs = self.tensors.find_all(&row.outputs, at.field("outputs"), TensorId::new);
        let scratch = |name: &Text| self.tensors.find(name, || at.field("scratch"));
        let scratch = row.scratch.as_ref().and_then(scratch).map(TensorId::new);
        let after = self.steps.find_all(&row.after, at.field("after"), StepId::new);
        let waits = self.steps.find_all(&row.waits, at.field("waits"), StepId::new);
        let waits_previous =
            self.steps.find_all(&row.waits_previous, at.field("waits_previous"), StepId::new);
        if inputs.len() < row.inputs.len() {
            return None;
        }
        let operator = match self.operator(row, &inputs, tensors, at) {
            Ok(operator) => operator,
            Err(OpError { message, place }) => {
                let at = match &place {
                    Blame::Param(name) => at.field("params").field(name),
                    Blame::Input(position) => at.field("inputs").item(*position),
                    Blame::Node => at.field("op"),
                };
                let title = format!("step `{}`: {message}", row.name);
                return self.errors.refuse(|| Diagnostic::new(at, title));
            }
        };
        let mut step = Step {
            name: row.name.to_string(),
            operator,
            backend: row.backend,
            inputs,
            outputs,
            scratch,
            after,
            cost_us: if row.cost_us == STATED_ONE && row.op.contains('.') {
                UNSTATED_COST_US
            } else {
                row.cost_us
            },
            cost_is_known: row.cost_us != UNSTATED_COST_US,
            condition: None,
            priority: row.priority.try_into().ok().filter(|&priority| priority != 0),
            pinned: row.stream.filter(|_| row.pinned).map(StreamId),
            fused: row.fused.iter().map(Text::to_string).collect(),
            stream: row.stream.map(StreamId),
            waits,
            waits_previous,
        };
        let pinned = step.pinned.map_or(Ok(()), |stream| rules::pinned(stream.0, row.backend));
        if let Err(Fault { field, message }) = rules::priority(row.priority).and(pinned) {
            return self.errors.refuse(|| Diagnostic::new(at.field(field), message));
        }
        self.add_condition(row, &mut step, at)?;
        Some(step)
    }

    fn add_condition(&self, row: &StepRow, step: &mut Step, at: At) -> Option<()> {
        let in_otherwise = at.field("otherwise");
        let fits = row.when.is_some() && row.otherwise.len() == step.outputs.len();
        if !row.otherwise.is_empty() && !fits {
            let title = "`otherwise` needs `when`, and one name for each output";
            return self.errors.refuse(|| Diagnostic::new(in_otherwise, title));
        }
        let Some(when) = &row.when else { return Some(()) };
        let when = TensorId::new(self.tensors.find(when, || at.field("when"))?);
        let mut otherwise = vec![None; row.otherwise.len()];
        for (position, name) in row.otherwise.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            let found = self.tensors.find(name, || in_otherwise.item(position))?;
            otherwise[position] = Some(TensorId::new(found));
        }
        step.set_condition(when, &otherwise);
        Some(())
    }

    fn operator(
        &self,
        row: &StepRow,
        inputs: &[TensorId],
        tensors: &[Tensor],
        at: At,
    ) -> Result<Operator, OpError> {
        let (op, params) = (&*row.op, row.params.clone());
        if op.contains('.') || row.kernel.is_some() {
            let kernel = row.kernel.as_ref().map(|row| self.kernel(row, at.field("kernel")).into());
            return Ok(Operator::External(Box::new(External {
                name: op.to_owned(),
                params,
                kernel,
                sharing: row.sharing.to_vec(),
            })));
        }
        if !row.sharing.is_empty() {
            return Err(OpError::new("only an external operator states its `sharing`"));
        }
        if let Some(copy) = CopyKind::named(op) {
            return match params.keys().next() {
                Some(name) => Err(OpError::param(name, "a copy has no parameters")),
                None => Ok(Operator::Copy(copy)),
            };
        }
        let unknown = || OpError::new(format!("no built-in operator is named `{op}`"));
        let types = inputs.iter().map(|id| tensors[id.index()].ty.clone()).collect();
        Instance::new(ops::find(op).ok_or_else(unknown)?, params, types, &self.dims)
            .map(Operator::Builtin)
    }

    fn kernel(&self, row: &KernelRow, at: At) -> UserKernel {
        let ptx = self.modules.get(row.module).cloned().or_else(|| {
            self.errors
                .refuse(|| Diagnostic::new(at.field("module"), "the plan has no such module"))
        });
        let in_args = at.field("args");
        UserKernel {
            ptx: ptx.unwrap_or_default(),
            entry: row.entry.to_string(),
            threads: row.threads.each_ref().map(|axis| self.shape(&axis.0, at.field("threads"))),
            block: row.block,
            shared_bytes: row.shared_bytes,
            args: (row.args.iter())
                .filter_map(|arg| arg.resolve(|extent| Some(self.shape(&extent.0, in_args))))
                .collect(),
        }
    }
}
