//! What a [`Runtime`] offers for inputs that keep coming and results that have deadlines.

use std::time::Duration;

use super::Runtime;
use crate::{InputBuffer, Inputs, Outputs, OwnedTensor, Result};

/// What [`Runtime::submit_latest`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submitted {
    /// The new iteration's number.
    pub iteration: u64,
    /// The iteration that was dropped to make room. It never runs, and has no result.
    pub dropped: Option<u64>,
}

impl Runtime {
    /// As [`submit`](Self::submit), but with every slot taken the iteration waits for one. If the
    /// [backlog](super::RuntimeBuilder::backlog) is full too, the oldest that waits is dropped.
    ///
    /// A waiting iteration starts when a call of this runtime finds a slot's work finished.
    pub fn submit_latest(&mut self, inputs: Inputs) -> Result<Submitted> {
        let (iteration, dropped) = self.ring.submit_latest(&inputs, self.backlog)?;
        Ok(Submitted { iteration, dropped })
    }

    /// Withdraws a submitted iteration, if none of its steps has started or been issued, and returns
    /// whether it did. The iteration then changes no state, and has no result. One of a plan with a
    /// source is never withdrawn.
    pub fn cancel(&mut self, iteration: u64) -> bool {
        self.ring.cancel(iteration)
    }

    /// How many results are yet to be received.
    pub fn pending(&self) -> usize {
        self.ring.pending()
    }

    /// The oldest submitted iteration, if it has finished.
    pub fn try_receive(&mut self) -> Option<Result<Outputs>> {
        self.ring.receive_timeout(Duration::ZERO)
    }

    /// As [`receive`](Self::receive), but also returns `None` once the time is up. The iteration
    /// then goes on, and can be received later.
    pub fn receive_timeout(&mut self, timeout: Duration) -> Option<Result<Outputs>> {
        self.ring.receive_timeout(timeout)
    }

    /// One output of a submitted iteration, as soon as it is written, or `None` once the time is
    /// up. The iteration must still be received, and has the output then too.
    ///
    /// # Errors
    /// If the iteration has failed so far, or is not pending.
    pub fn output(
        &mut self,
        iteration: u64,
        name: &str,
        timeout: Duration,
    ) -> Result<Option<OwnedTensor>> {
        Ok(self.ring.output(iteration, name, timeout)?.map(OwnedTensor::from_region))
    }

    /// Memory to fill with a value for the input `name`, which is then used without a copy on the
    /// host. It is pinned if that input is on a GPU, and is recycled once it is freed.
    pub fn input_buffer(&self, name: &str, shape: &[usize]) -> Result<InputBuffer> {
        let executor = self.executor();
        executor.ports.input_buffer(name, shape, &executor.allocator)
    }
}
