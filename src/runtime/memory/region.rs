//! A tensor's place in a block.

use std::sync::Arc;

use super::{block::Block, storage::Allocator};
use crate::{DType, Result, program::Memory, runtime::messages::bad_input};

/// Bytes in a dense tensor, unless that overflows.
pub(crate) fn dense_bytes(dtype: DType, shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size))
}

/// A dense part of a block, which it keeps alive.
#[derive(Clone)]
pub(crate) struct Region {
    pub block: Arc<Block>,
    pub address: u64,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

impl Region {
    pub fn whole(block: Arc<Block>, dtype: DType, shape: Vec<usize>) -> Self {
        Self { address: block.address, block, dtype, shape }
    }

    pub fn copied(dtype: DType, shape: &[usize], data: &[u8]) -> Result<Self> {
        if dense_bytes(dtype, shape) != Some(data.len()) {
            let count = data.len() / dtype.size();
            return Err(bad_input(format!("{count} elements do not fill the shape {shape:?}")));
        }
        let block = Block::new(Allocator::default().filled(Memory::Host, data)?);
        Ok(Self::whole(block, dtype, shape.to_vec()))
    }
}
