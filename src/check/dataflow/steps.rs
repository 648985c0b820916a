//! Each step has the tensors that its operator expects.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    Result,
    check::damaged,
    ops::{BATCH, Instance},
    program::{
        Backend, CopyKind, Fault, Mismatch, Operator, Place, Program, Step, TensorId, UserKernel,
        is_valid_name,
        ptx::{self, Signatures},
        rules,
    },
    tensor::{DType, Dim},
};

/// The signatures in each module, by its address.
type Modules = HashMap<*const str, Signatures>;

pub(super) fn prove(program: &Program) -> Result<()> {
    let mut modules = Modules::default();
    for step in &program.steps {
        let name = &step.name;
        condition(program, step)?;
        let named = is_valid_name(step.op()) && step.fused.iter().all(|node| is_valid_name(node));
        require!(named, "step `{name}` has an unusable name for an operator or a node");
        if let Some(scratch) = step.scratch.map(|id| &program[id]) {
            let is_bytes =
                scratch.ty.dtype == DType::U8 && matches!(*scratch.ty.shape, [Dim::Fixed(_)]);
            let in_arena = matches!(scratch.place, Place::Arena(_));
            require!(is_bytes && in_arena, "the scratch of step `{name}` is not bytes in an arena");
        }
        match &step.operator {
            Operator::Builtin(op) => builtin(program, step, op)?,
            Operator::External(_) => external(program, step)?,
            Operator::Copy(kind) => copy(program, step, *kind)?,
        }
        if let Some(user) = step.kernel() {
            kernel(program, step, user, &mut modules)?;
        }
    }
    source(program)
}

fn condition(program: &Program, step: &Step) -> Result<()> {
    let Some(when) = step.when() else { return Ok(()) };
    let name = &step.name;
    let broken = |message: String| damaged(format_args!("step `{name}`: {message}"));
    let rule = rules::condition(&program[when]).and_then(|()| rules::skippable(step));
    rule.map_err(|fault| broken(fault.message))?;
    require!(!step.only_makes_views(), "step `{name}` only makes views, so it has no condition");
    for (output, otherwise) in step.fallbacks() {
        let output_name = &program[output].name;
        require!(!program.is_view(output), "`{output_name}` is a view, so it has no `otherwise`");
        rules::otherwise(&program[output], &program[otherwise]).map_err(broken)?;
    }
    Ok(())
}

/// Parsing `op` has checked its parameters and the number and types of its inputs.
fn builtin(program: &Program, step: &Step, op: &Instance) -> Result<()> {
    let (name, operator) = (&step.name, step.op());
    require!(
        rules::builtin_backend(op.builtin(), step.backend).is_ok(),
        "step `{name}` has backend {:?}, on which `{operator}` does not run",
        step.backend
    );
    let inputs = step.operands().iter().map(|&id| &program[id].ty);
    require!(inputs.eq(op.input_types()), "step `{name}` was parsed for other inputs");
    let types = op.outputs();
    let (stored, given) = (step.outputs.len(), types.len());
    require!(stored == given, "step `{name}` has {stored} outputs, but `{operator}` gives {given}");
    for (tensor, given) in step.outputs.iter().map(|&id| &program[id]).zip(&types) {
        let (output, stored) = (&tensor.name, &tensor.ty);
        require!(stored == given, "step `{name}` writes {given}, but `{output}` is {stored}");
    }
    // More is fine, so that a kernel can come to need less.
    let stored = step.scratch.map_or(0, |id| program[id].ty.bytes());
    let needed = op.scratch_bytes(step.backend == Backend::Gpu);
    require!(stored >= needed, "step `{name}` has {stored} bytes of scratch, but needs {needed}");
    Ok(())
}

fn external(program: &Program, step: &Step) -> Result<()> {
    let (name, op) = (&step.name, step.op());
    require!(op.contains('.'), "step `{name}` is external, but `{op}` has no dot");
    // Built-ins trust a ragged tensor's table of samples, so nothing else may write one.
    for tensor in step.outputs.iter().map(|&id| &program[id]) {
        let output = &tensor.name;
        require!(!tensor.ty.is_ragged(), "only a built-in may write `{output}`, not step `{name}`");
    }
    Ok(())
}

fn kernel(
    program: &Program,
    step: &Step,
    kernel: &UserKernel,
    modules: &mut Modules,
) -> Result<()> {
    let (name, entry) = (&step.name, &kernel.entry);
    let is_on_gpu = rules::kernel_backend(step.backend).is_ok();
    require!(is_on_gpu, "step `{name}` has a kernel, but not backend Gpu");
    require!(is_valid_name(entry), "step `{name}` has an unusable entry point");
    for dim in kernel.dims() {
        let known = matches!(dim, Dim::Fixed(_)) || program.dims.contains(dim);
        require!(known, "the kernel of step `{name}` uses the unknown dimension `{dim}`");
    }
    kernel.check_launch().map_err(|Fault { message, .. }| {
        damaged(format_args!("the kernel of step `{name}` cannot be launched: {message}"))
    })?;
    let module = modules.entry(Arc::as_ptr(&kernel.ptx));
    let module = module.or_insert_with(|| ptx::signatures(&kernel.ptx));
    let pointers = step.operands().len() + step.written().count();
    kernel.check_signature(module, pointers).map_err(|mismatch| match mismatch {
        Mismatch::NoEntry => damaged(format_args!("step `{name}`: its PTX has no entry `{entry}`")),
        Mismatch::Parameters { message, .. } => damaged(format_args!("step `{name}`: {message}")),
    })
}

fn copy(program: &Program, step: &Step, kind: CopyKind) -> Result<()> {
    let (name, op, backend) = (&step.name, kind.name(), kind.backend());
    let plain = step.backend == backend && step.scratch.is_none();
    let single = step.operands().len() == 1 && step.outputs.len() == 1;
    require!(plain && single, "step `{name}` must {op} one tensor, with backend {backend:?}");
    let (from, to) = (&program[step.inputs[0]], &program[step.outputs[0]]);
    require!(
        from.ty == to.ty,
        "step `{name}` copies `{}`, which is {}, to `{}`, which is {}",
        from.name,
        from.ty,
        to.name,
        to.ty
    );
    Ok(())
}

fn source(program: &Program) -> Result<()> {
    let mut sources = program.steps.iter().filter(|step| step.is_source()).map(|step| &step.name);
    let Some(source) = sources.next() else { return Ok(()) };
    if let Some(second) = sources.next() {
        return Err(damaged(format_args!("steps `{source}` and `{second}` are both sources")));
    }
    for tensor in program.tensors.iter().filter(|tensor| tensor.place == Place::Input) {
        let name = &tensor.name;
        require!(!tensor.ty.has_dim(BATCH), "input `{name}` uses `{BATCH}`, which `{source}` sets");
    }
    // Such a view has no step of its own to follow the source.
    let writers = program.writers();
    for id in program.tensor_ids().filter(|&id| writers[id.index()].is_none()) {
        let has_batch = |id: TensorId| program[id].ty.has_dim(BATCH);
        require!(
            !has_batch(id) || program.alias(id).is_some_and(|view| has_batch(view.of)),
            "`{}` uses `{BATCH}`, but can be read before `{source}` sets it",
            program[id].name
        );
    }
    for step in &program.steps {
        require!(
            rules::follows_source(step, |&id: &TensorId| program[id].ty.has_dim(BATCH)).is_ok(),
            "step `{}` uses `{BATCH}`, but can run before `{source}` sets it",
            step.name
        );
    }
    Ok(())
}
