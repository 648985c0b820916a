//! Proves a plan safe. Shares no logic with the compiler.
//!
//! The proof has two halves. `dataflow` shows that each step makes sense alone: its tensors exist,
//! have the types that its operator gives, and lie in memory that it can reach. `safety` then shows
//! that the steps make sense together, under every order that streams and waits allow.

mod dataflow;
mod safety;

use crate::{Error, Result, program::Program, text::shorten};

/// A program that passed every check. Only [`prove`] makes one.
pub(crate) struct Proved(Program);

impl Proved {
    pub fn program(&self) -> &Program {
        &self.0
    }
}

pub(crate) fn prove(program: Program) -> Result<Proved> {
    dataflow::prove(&program)
        .and_then(|()| safety::prove(&program))
        .map_err(|fault| Error::new(fault.kind(), shorten(&fault.to_string())))?;
    Ok(Proved(program))
}
