//! Kernels that a graph file names.

use std::sync::Arc;

use super::{fault::Fault, ptx::Signatures};
use crate::tensor::Dim;

const POINTER_BYTES: usize = 8;

/// A kernel that a graph file names. Its arguments are a pointer for each input, each output and
/// the scratch if any, then `args`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UserKernel {
    /// Shared by the steps whose kernels came from one file.
    pub ptx: Arc<str>,
    pub entry: String,
    /// Threads along each axis; the grid is the fewest blocks that cover them.
    pub threads: [Extent; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub args: Vec<KernelArg>,
}

/// The product of some dimensions, at the iteration's values.
pub(crate) type Extent = Vec<Dim>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum KernelArg {
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    /// Passed as `long long`.
    Size(Extent),
}

impl UserKernel {
    /// Every dimension that the launch or an argument depends on.
    pub fn dims(&self) -> impl Iterator<Item = &Dim> {
        self.extents().flatten()
    }

    fn extents(&self) -> impl Iterator<Item = &Extent> {
        let sizes = self.args.iter().filter_map(|arg| match arg {
            KernelArg::Size(extent) => Some(extent),
            _ => None,
        });
        self.threads.iter().chain(sizes)
    }

    /// Whether CUDA can launch this at the dimensions' bounds.
    pub fn check_launch(&self) -> Result<(), Fault> {
        const GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
        let bound = |extent: &Extent| {
            let product =
                extent.iter().try_fold(1_u64, |all, dim| all.checked_mul(dim.max().max(1)));
            product.filter(|&product| i64::try_from(product).is_ok())
        };
        let threads = self.block.iter().fold(1_u32, |all, &side| all.saturating_mul(side));
        if !(1..=1024).contains(&threads) || self.block[2] > 64 {
            return Fault::at("block", "a block has 1 to 1024 threads, and at most 64 along z");
        }
        let fits = |axis: usize| {
            let blocks =
                bound(&self.threads[axis]).map(|all| all.div_ceil(self.block[axis].into()));
            blocks.is_some_and(|blocks| blocks <= GRID[axis])
        };
        if !(0..3).all(fits) {
            return Fault::at(
                "threads",
                "a grid has under 2^31 blocks along x, and 2^16 along y and z",
            );
        }
        if self.extents().any(|extent| bound(extent).is_none()) {
            return Fault::at("args", "a size does not fit in a `long long`");
        }
        if self.shared_bytes > 48 << 10 {
            return Fault::at("shared_bytes", "a launch has at most 48 KiB of shared memory");
        }
        Ok(())
    }

    /// Whether the entry point takes a pointer for each of `tensors`, and then `args`.
    pub fn check_signature(&self, module: &Signatures, tensors: usize) -> Result<(), Mismatch> {
        let entry = &self.entry;
        let declared = module.get(entry).ok_or(Mismatch::NoEntry)?;
        let mut passed = vec![POINTER_BYTES; tensors];
        passed.extend(self.args.iter().map(|arg| match arg {
            KernelArg::I32(_) | KernelArg::F32(_) => 4,
            KernelArg::I64(_) | KernelArg::F64(_) | KernelArg::Size(_) => 8,
        }));
        if declared.len() != passed.len() {
            let (wanted, given) = (declared.len(), passed.len());
            let message = format!("`{entry}` takes {wanted} parameters, but is given {given}");
            return Err(Mismatch::Parameters { message, arg: None });
        }
        for (position, (wanted, given)) in declared.iter().zip(&passed).enumerate() {
            if wanted != given {
                let parameter = format!("parameter {} of `{entry}`", position + 1);
                let message = format!("{parameter} takes {wanted} bytes, but is given {given}");
                return Err(Mismatch::Parameters { message, arg: position.checked_sub(tensors) });
            }
        }
        Ok(())
    }
}

/// How a kernel's launch differs from its PTX.
pub(crate) enum Mismatch {
    NoEntry,
    /// With the position in `args` of the one to blame, if any.
    Parameters {
        message: String,
        arg: Option<usize>,
    },
}
