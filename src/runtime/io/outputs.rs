//! What the caller gets from one iteration.

use std::{fmt, sync::Arc};

use super::{owned::OwnedTensor, ports::Ports, scope::Scope, store::Store, tensor::Tensor};
use crate::{
    Result,
    runtime::{memory::Region, messages::bad_input},
};

/// The results of one iteration. Dropping it frees those that have not been taken.
pub struct Outputs {
    pub(crate) ports: Arc<Ports>,
    /// `None` where an output was taken, or went to the caller's own buffer.
    pub(crate) results: Vec<Option<Region>>,
    pub(crate) dims: Vec<usize>,
    pub(crate) iteration: u64,
    /// Owns the slices of results that were only looked at.
    pub(crate) store: Store,
}

impl Outputs {
    /// The iteration's number.
    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// The value that a named dimension had in this iteration.
    pub fn dim(&self, name: &str) -> Option<usize> {
        self.ports.dim_position(name).map(|position| self.dims[position])
    }

    /// Looks at a result, for as long as `self` lives.
    pub fn get(&self, name: &str) -> Result<Tensor<'_>> {
        let region = self.results[self.ports.output_position(name)?].as_ref();
        Ok(Tensor::lent(&self.store, region.ok_or_else(|| gone(name))?))
    }

    /// Creates a result's tensor in `scope`, on the memory that the plan wrote.
    pub fn take<'scope>(&mut self, scope: &'scope Scope<'_>, name: &str) -> Result<Tensor<'scope>> {
        Ok(Tensor::owned(&scope.store, self.take_region(name)?))
    }

    /// As [`Self::take`], for a tensor that needs no scope.
    pub fn take_owned(&mut self, name: &str) -> Result<OwnedTensor> {
        self.take_region(name).map(OwnedTensor)
    }

    fn take_region(&mut self, name: &str) -> Result<Region> {
        self.results[self.ports.output_position(name)?].take().ok_or_else(|| gone(name))
    }

    /// The results that are still here, with their names, in the graph's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Tensor<'_>)> {
        (self.ports.outputs.iter().zip(&self.results)).filter_map(|((name, _), region)| {
            Some((name.as_str(), Tensor::lent(&self.store, region.as_ref()?)))
        })
    }
}

fn gone(name: &str) -> crate::Error {
    bad_input(format!("output `{name}` was taken already, or is in the caller's own buffer"))
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
