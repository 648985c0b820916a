//! From a program to a plan file.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::syntax::{
    Arenas, KernelRow, OutputRow, PlaceRow, PlanFile, STATED_ONE, StepRow, TensorRow,
};
use crate::{
    program::{
        AliasKind, Operator, Place, Program, Step, StepId, Tensor, TensorId, UNSTATED_COST_US,
        UserKernel,
        rows::{Axis, DimRow, ExtentRow, KernelArgRow, ShapeRow},
    },
    text::{self, Text},
};

pub(super) fn to_ron(program: &Program) -> String {
    let Program { settings, arenas: [device, pinned, host], .. } = program;
    let mut modules = Vec::new();
    let steps = program.steps.iter().map(|step| step_row(program, step, &mut modules)).collect();
    let file = PlanFile {
        version: text::VERSION,
        name: program.name.as_str().into(),
        policy: settings.policy,
        max_streams: settings.max_streams,
        max_memory: settings.max_memory,
        alignment: settings.alignment,
        fusion: settings.fusion,
        streams: program.streams,
        width: program.width,
        arenas: Arenas { device: *device, pinned: *pinned, host: *host },
        dims: (program.dims.iter())
            .map(|dim| DimRow { name: dim.to_string().into(), max: dim.max() })
            .collect(),
        steps,
        tensors: program.tensors.iter().map(|tensor| tensor_row(program, tensor)).collect(),
        outputs: (program.outputs.iter())
            .map(|(name, id)| OutputRow {
                name: name.as_str().into(),
                tensor: program[*id].name.as_str().into(),
            })
            .collect(),
        modules: modules.into_iter().map(|ptx| Text::from(&**ptx)).collect(),
    };
    text::write("Plan", &file).expect("parameters were read from RON, so they can be written")
}

fn tensor_row<'a>(program: &'a Program, tensor: &'a Tensor) -> TensorRow<'a> {
    let name = |id: TensorId| Text::from(program[id].name.as_str());
    TensorRow {
        name: tensor.name.as_str().into(),
        dtype: tensor.ty.dtype,
        shape: ShapeRow(tensor.ty.shape.iter().map(Axis::of).collect()),
        memory: tensor.memory,
        alignment: tensor.alignment,
        place: match &tensor.place {
            Place::Input => PlaceRow::Input,
            Place::Output => PlaceRow::Output,
            Place::Constant(bytes) => PlaceRow::Constant(BASE64_STANDARD.encode(bytes).into()),
            Place::Arena(offset) => PlaceRow::Arena(*offset),
            Place::Weight(key) => PlaceRow::Weight(key.as_str().into()),
            Place::State { next, values } => PlaceRow::State {
                next: name(*next),
                values: (!values.is_empty()).then(|| BASE64_STANDARD.encode(values).into()),
            },
            Place::Alias(alias) => match alias.kind {
                AliasKind::View(offset) => PlaceRow::View(name(alias.of), offset),
                AliasKind::Overwrites => PlaceRow::Overwrites(name(alias.of)),
                AliasKind::Replaces => PlaceRow::Replaces(name(alias.of)),
            },
        },
    }
}

fn step_row<'a>(
    program: &'a Program,
    step: &'a Step,
    modules: &mut Vec<&'a Arc<str>>,
) -> StepRow<'a> {
    let tensor = |&id: &TensorId| Text::from(program[id].name.as_str());
    let earlier = |&id: &StepId| Text::from(program[id].name.as_str());
    let is_external = matches!(step.operator, Operator::External(_));
    let states_one = is_external && step.cost_is_known && step.cost_us == UNSTATED_COST_US;
    StepRow {
        name: step.name.as_str().into(),
        op: step.op().into(),
        backend: step.backend,
        stream: step.stream.map(|stream| stream.0),
        pinned: step.pinned.is_some(),
        priority: step.priority().into(),
        waits: step.waits.iter().map(earlier).collect(),
        waits_previous: step.waits_previous.iter().map(earlier).collect(),
        inputs: step.operands().iter().map(tensor).collect(),
        outputs: step.outputs.iter().map(tensor).collect(),
        when: step.when().as_ref().map(tensor),
        otherwise: match step.fallbacks().next() {
            Some(_) => {
                step.otherwise().map(|it| it.as_ref().map(tensor).unwrap_or_default()).collect()
            }
            None => Box::default(),
        },
        sharing: if is_external { step.sharing().into() } else { Box::default() },
        scratch: step.scratch.as_ref().map(tensor),
        after: step.after.iter().map(earlier).collect(),
        params: step.params().clone(),
        kernel: step.kernel().map(|kernel| Box::new(kernel_row(kernel, modules))),
        fused: step.fused.iter().map(|name| name.as_str().into()).collect(),
        cost_us: if states_one { STATED_ONE } else { step.cost_us },
    }
}

fn kernel_row<'a>(kernel: &'a UserKernel, modules: &mut Vec<&'a Arc<str>>) -> KernelRow<'a> {
    let same = |ptx: &&Arc<str>| Arc::ptr_eq(ptx, &kernel.ptx) || **ptx == kernel.ptx;
    let module = modules.iter().position(same).unwrap_or_else(|| {
        modules.push(&kernel.ptx);
        modules.len() - 1
    });
    KernelRow {
        module,
        entry: kernel.entry.as_str().into(),
        threads: kernel.threads.each_ref().map(ExtentRow::of),
        block: kernel.block,
        shared_bytes: kernel.shared_bytes,
        args: kernel.args.iter().map(KernelArgRow::of).collect(),
    }
}
