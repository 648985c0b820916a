//! Each alias lies within its tensor, and is where its step's operator expects it.

use crate::{
    Result,
    check::damaged,
    program::{Alias, AliasKind, Place, Program, Step, TensorId, rules},
};

pub(super) fn prove(program: &Program) -> Result<()> {
    let mut is_scratch = vec![false; program.tensors.len()];
    for step in &program.steps {
        if let Some(scratch) = step.scratch {
            is_scratch[scratch.index()] = true;
        }
    }
    for id in program.tensor_ids() {
        if let Some(alias) = program.alias(id) {
            require!(!is_scratch[alias.of.index()], "`{}` lies in a scratch", program[id].name);
            lies_within(program, id, alias)?;
        }
    }
    for step in &program.steps {
        as_declared(program, step)?;
    }
    for (state, next) in program.states() {
        let (state, next) = (&program[state], &program[next]);
        let (name, ty) = (&state.name, &state.ty);
        require!(*ty == next.ty, "state `{name}` is {ty}, but `{}` is {}", next.name, next.ty);
    }
    Ok(())
}

fn lies_within(program: &Program, id: TensorId, alias: Alias) -> Result<()> {
    let (tensor, of, root) = (&program[id], &program[alias.of], &program[alias.home.root]);
    let name = &tensor.name;
    let home = program.home(alias.of).of_alias(id, alias.kind);
    require!(
        alias.home == home,
        "the place of `{name}` does not follow from that of `{}`",
        of.name
    );
    let offset = match alias.kind {
        AliasKind::View(offset) => offset,
        AliasKind::Overwrites => {
            require!(
                !root.place.is_read_only(),
                "`{name}` overwrites `{}`, which is never written",
                root.name
            );
            0
        }
        AliasKind::Replaces => {
            let is_state = matches!(of.place, Place::State { .. });
            require!(is_state, "`{name}` replaces `{}`, which is no state", of.name);
            0
        }
    };
    rules::alias(&tensor.ty, &of.ty, offset, home.offset)
        .map_err(|reason| damaged(format_args!("`{name}` cannot lie in `{}`: {reason}", of.name)))
}

fn as_declared(program: &Program, step: &Step) -> Result<()> {
    let name = &step.name;
    let mut declarations = step.sharing().iter().peekable();
    for (position, &output) in step.outputs.iter().enumerate() {
        let mut declared = None;
        if let Some(sharing) = declarations.next_if(|sharing| sharing.output == position) {
            require!(sharing.input < step.operands().len(), "step `{name}` shares a missing input");
            let input = step.inputs[sharing.input];
            declared = AliasKind::declared_by(sharing.how).map(|kind| (kind, input));
        }
        // Any output with bytes of its own may be put in a state's place.
        let placed = program.alias(output).filter(|alias| alias.kind != AliasKind::Replaces);
        require!(
            placed.map(|alias| (alias.kind, alias.of)) == declared,
            "`{}` is not placed as the operator of step `{name}` declares",
            program[output].name
        );
    }
    require!(
        declarations.next().is_none(),
        "the `sharing` of step `{name}` does not follow its outputs"
    );
    Ok(())
}
