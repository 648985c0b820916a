//! Device memory and pinned host memory.

use std::{ffi::c_void, ptr, sync::Arc};

use super::{Context, api};
use crate::Result;

/// Its owner makes sure that the device has finished with it before it drops.
pub(crate) struct Allocation {
    address: u64,
    pinned: bool,
    context: Arc<Context>,
}

impl Allocation {
    /// `bytes` is not zero.
    pub fn device(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        unsafe { api::cuMemAlloc_v2(&mut address, bytes) }?;
        Ok(Self { address, pinned: false, context: context.clone() })
    }

    /// Zeroed, since operators see it as slices. Not write-combined, which is slow to read.
    pub fn pinned(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let mut pointer = ptr::null_mut();
        // SAFETY: the pointer is to a local, and then to `bytes` new bytes.
        unsafe {
            api::cuMemHostAlloc(&mut pointer, bytes, 0)?;
            pointer.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self { address: pointer as u64, pinned: true, context: context.clone() })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory is ours.
        self.context.release(|| unsafe {
            if self.pinned {
                api::cuMemFreeHost(self.address as *mut c_void)
            } else {
                api::cuMemFree_v2(self.address)
            }
        });
    }
}
