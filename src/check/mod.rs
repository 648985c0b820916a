//! Proves of a plan, wherever it came from, that:
//!
//! 1. It is a program that a graph could state. Every rule of the front end on names, types,
//!    operators, parameters and kernel signatures holds, by the same code (`dataflow`).
//! 2. Each step can reach the memory of its tensors, and the source decodes just the regions that
//!    the steps after it read (`placement`, `regions`).
//! 3. Under every order that its streams and waits allow, each step finds its inputs as their
//!    writers left them, and each state as the iteration before left it (`safety`).
//!
//! A skipped step reads and writes no more than it is listed to, in the same place in the order, so
//! this holds on every path (`conditions`).
//!
//! So any number of iterations in flight give what their steps would give one at a time, with no
//! memory shared. That a runtime keeps this order is proved when it lowers the plan.
//!
//! It proves nothing of what an external operator or a graph's kernel does, nor that a plan is fast
//! or comes from any particular graph: the options that it lists are only a record. It uses no
//! code of the scheduler, but both rely on what `program` says of aliases, alignment and work in place.

/// Returns a damaged-plan error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(crate::check::damaged(format_args!($($message)+)));
        }
    };
}

mod conditions;
mod dataflow;
mod placement;
mod regions;
mod safety;

use crate::{
    Error, ErrorKind, Result,
    program::{Program, Tensor},
    tensor::Dim,
    text::shorten,
};

/// A program that passed every check. Only [`prove`] makes one.
pub(crate) struct Proved(Program);

impl Proved {
    pub fn program(&self) -> &Program {
        &self.0
    }
}

pub(crate) fn prove(program: Program) -> Result<Proved> {
    // Each part relies on those before it.
    for part in
        [dataflow::prove, placement::prove, safety::prove, conditions::prove, regions::prove]
    {
        part(&program).map_err(shortened)?;
    }
    log::debug!("proved {} steps on {} streams", program.steps.len(), program.streams);
    Ok(Proved(program))
}

/// The part of the proof that a plan's reader needs before it can parse operators.
pub(crate) fn prove_tensors(dims: &[Dim], tensors: &[Tensor]) -> Result<()> {
    dataflow::tensors::prove_each(dims, tensors).map_err(shortened)
}

/// In a debug build, panics unless `pass` has left a program whose dataflow is sound.
pub(crate) fn debug_verify(program: &Program, pass: &str) {
    if cfg!(debug_assertions)
        && let Err(fault) = dataflow::prove(program).and_then(|()| dataflow::in_order(program))
    {
        panic!("after `{pass}`: {fault}");
    }
}

fn shortened(fault: Error) -> Error {
    Error::new(fault.kind(), shorten(&fault.to_string()))
}

fn damaged(fault: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::Plan, format!("the plan is damaged: {fault}"))
}
