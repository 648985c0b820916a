//! Limits on what files and callers may ask for. `docs/limits.md` lists them.

/// Bytes in a graph, plan, profile or checkpoint file.
pub(crate) const FILE_BYTES: u64 = 1 << 30;
/// Nesting of brackets in a RON file.
pub(crate) const NESTING: usize = 64;
/// Nodes in a graph.
pub(crate) const NODES: usize = 4_000_000;
/// Blocks in a graph and its imports.
pub(crate) const BLOCKS: usize = 10_000;
/// Files that a graph imports, however indirectly.
pub(crate) const IMPORTS: usize = 256;
/// Nesting of uses, and of imports.
pub(crate) const BLOCK_DEPTH: usize = 32;
/// Uses of blocks, with each repetition counted.
pub(crate) const USES: u64 = 250_000;
/// Nodes, constants, weights and states that blocks make.
pub(crate) const EXPANDED_ROWS: u64 = 1_000_000;
/// Bytes of text that blocks and parameters make.
pub(crate) const EXPANDED_BYTES: u64 = 256 << 20;
/// Pairs of a read and a write in place that must wait for it.
pub(crate) const HAZARDS: usize = 4_000_000;
/// Dimensions of a tensor.
pub(crate) const RANK: usize = 16;
/// Bytes in one tensor.
pub(crate) const TENSOR_BYTES: u64 = 1 << 40;
/// Streams in a plan that runs on CUDA, and so those that a node can state.
pub(crate) const STREAMS: usize = 1024;
/// Threads in a pool.
#[cfg(feature = "runtime")]
pub(crate) const THREADS: usize = 1024;
/// Iterations in flight.
#[cfg(feature = "runtime")]
pub(crate) const IN_FLIGHT: usize = 64;
