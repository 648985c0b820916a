//! Decides whether a step runs, and writes the outputs of one that does not.

use super::Executor;
use crate::{Result, cuda::StreamRef, ops::Buffer, runtime::operators::Operands};

/// Whether the step has a condition, and that is false.
///
/// # Safety
/// The condition's writer has finished, and the step has not.
#[inline]
pub(super) unsafe fn is_skipped(operands: Operands) -> bool {
    // SAFETY: the checker proved that it is one byte of host memory; and the caller's promise.
    operands.when().is_some_and(|when| unsafe { when.as_slice::<u8>() }[0] == 0)
}

impl Executor {
    pub(super) fn skip_on_host(&self, operands: Operands) {
        for (output, otherwise) in self.outputs_to_write(operands) {
            // SAFETY: these are the step's buffers. The two have one type, and do not overlap.
            unsafe {
                match otherwise {
                    Some(other) => output.as_mut_slice::<u8>().copy_from_slice(other.as_slice()),
                    None => output.as_mut_slice::<u8>().fill(0),
                }
            }
        }
    }

    pub(super) fn skip_on_device(&self, operands: Operands, stream: StreamRef) -> Result<()> {
        for (output, otherwise) in self.outputs_to_write(operands) {
            // SAFETY: as on the host.
            unsafe {
                match otherwise {
                    Some(other) => stream.copy(output.address, other.address, output.bytes),
                    None => stream.zero(output.address, output.bytes),
                }
            }?;
        }
        Ok(())
    }

    /// Each with its `otherwise`. An output that nothing sees, or that lies there, is left out.
    fn outputs_to_write<'a>(
        &'a self,
        operands: Operands<'a>,
    ) -> impl Iterator<Item = (&'a Buffer, Option<&'a Buffer>)> {
        let step = operands.node.step;
        let outputs = step.outputs.iter().zip(operands.outputs()).zip(step.otherwise_positions());
        outputs.filter_map(move |((id, output), position)| {
            let otherwise = position.map(|position| &operands.buffers[position]);
            let is_there = otherwise.is_some_and(|other| other.address == output.address);
            (self.seen_when_skipped[id.index()] && !is_there).then_some((output, otherwise))
        })
    }
}
