//! Memory: `storage` allocates it, `block` shares and recycles it, `region` places a tensor in a
//! block, and `contents` reads that tensor.

mod block;
mod contents;
mod gpu;
mod region;
mod storage;

pub(crate) use self::{
    block::{Block, Consumer, FreeList},
    contents::Contents,
    gpu::Gpu,
    region::{Region, dense_bytes},
    storage::{Allocator, Storage, copy},
};
