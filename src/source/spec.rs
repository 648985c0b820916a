//! How a graph wants its samples cut into batches.

/// The parameters of a graph's source node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SourceSpec {
    pub batch: usize,
    pub shuffle: bool,
    pub last_batch: LastBatch,
    pub skip_broken: bool,
}

/// What becomes of an epoch's last batch when samples run short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum LastBatch {
    /// It is shorter.
    Partial,
    /// It is filled by repeating its last sample.
    Pad,
    /// It is left out.
    Drop,
}
