//! Steps and tensors as plain data: what the front end makes, the compiler fills in, the checker
//! proves and the runtime reads.

mod alias;
mod alignment;
mod condition;
mod edit;
mod fault;
pub(crate) mod hazards;
mod ids;
mod kernel;
mod names;
mod policy;
pub(crate) mod ptx;
pub(crate) mod regions;
pub(crate) mod rows;
pub(crate) mod rules;
mod step;

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

pub(crate) use alias::{Alias, AliasKind, Home};
pub(crate) use edit::{Table, inverse};
pub(crate) use fault::Fault;
pub(crate) use ids::{StepId, StreamId};
pub(crate) use kernel::{Extent, KernelArg, Mismatch, UserKernel};
pub(crate) use names::{FreshNames, is_valid_name};
pub use policy::Policy;
pub(crate) use rules::{MAX_COST_US, MAX_DIMS, MAX_TOTAL_BYTES};
pub(crate) use step::{CopyKind, External, Operator, Step, UNSTATED_COST_US};

pub(crate) use crate::tensor::TensorId;
use crate::tensor::{DType, Device, Dim, TensorType};

/// The alignment of a temporary, where neither it nor the compile states one.
pub(crate) const ALIGNMENT: u64 = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub name: String,
    /// Every [`Dim::Named`] in use, the source's included.
    pub dims: Vec<Dim>,
    pub tensors: Table<Tensor>,
    /// In topological order; once scheduled, in issue order.
    pub steps: Table<Step>,
    /// The graph's outputs. A name differs from its tensor's where a copy was asked for.
    pub outputs: Vec<(String, TensorId)>,
    pub settings: Settings,
    pub streams: u32,
    /// The most device steps that are pairwise independent, where that was affordable to find.
    pub width: Option<u32>,
    /// Bytes, indexed by [`Memory`].
    pub arenas: [u64; 3],
    /// [`Self::root_alignments`], kept for a plan's accessors. A plan's program never changes.
    pub final_alignments: std::sync::OnceLock<Vec<u64>>,
}

/// The options that a plan was compiled with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub policy: Policy,
    pub max_streams: Option<u32>,
    pub max_memory: Option<u64>,
    pub alignment: Option<u64>,
    pub fusion: bool,
}

/// Where a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Backend {
    /// On a host thread, with host tensors.
    Cpu,
    /// On a stream, with device tensors.
    Gpu,
    /// On a stream, with host inputs and device outputs.
    Mixed,
}

/// A kind of memory. A plan has one arena of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Memory {
    /// On the GPU.
    Device,
    /// Page-locked host memory, which copies read and write asynchronously.
    Pinned,
    /// Ordinary host memory.
    Host,
}

impl Memory {
    pub(crate) const ALL: [Self; 3] = [Self::Device, Self::Pinned, Self::Host];

    /// The side that this memory is on.
    pub fn device(self) -> Device {
        if self == Self::Device { Device::Gpu } else { Device::Cpu }
    }

    /// The ordinary memory of `device`.
    pub(crate) fn on(device: Device) -> Self {
        if device == Device::Gpu { Self::Device } else { Self::Host }
    }

    /// The arena's name in listings and JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
            Self::Host => "host",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub name: String,
    pub ty: TensorType,
    pub memory: Memory,
    pub place: Place,
    /// As the graph states it. Only a temporary or an output has one.
    pub alignment: Option<u64>,
}

/// Who provides a tensor's bytes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    /// The caller, in each iteration. Never written, and never `Pinned`.
    Input,
    /// The runtime, in each iteration; one step writes it and the caller keeps it.
    Output,
    /// The plan: little-endian elements. Never written, and never `Pinned`.
    Constant(Vec<u8>),
    /// The arena of its memory, at this offset (0 until scheduled).
    Arena(u64),
    /// The runtime's weights, under this key. Never written, and never `Pinned`.
    Weight(String),
    /// The runtime, which keeps it from one iteration to the next. Never `Pinned`.
    State {
        /// What it is in the next iteration. In a plan, that tensor has the state's own bytes.
        next: TensorId,
        /// Its first elements, little-endian; none for zeros.
        values: Vec<u8>,
    },
    /// Another tensor.
    Alias(Alias),
}

impl Place {
    /// Whether nothing may write there.
    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Input | Self::Constant(_) | Self::Weight(_))
    }

    /// What a tensor that no step writes is called; `None` for any other.
    pub fn given_as(&self) -> Option<&'static str> {
        match self {
            Self::Input => Some("input"),
            Self::Constant(_) => Some("constant"),
            Self::Weight(_) => Some("weight"),
            Self::State { .. } => Some("state"),
            Self::Output | Self::Arena(_) | Self::Alias(_) => None,
        }
    }
}

impl Tensor {
    pub fn new(name: String, ty: TensorType, memory: Memory, place: Place) -> Self {
        Self { name, ty, memory, place, alignment: None }
    }

    /// A temporary that a step with this backend writes.
    pub fn written_by(backend: Backend, name: String, ty: TensorType) -> Self {
        let memory = if backend == Backend::Cpu { Memory::Host } else { Memory::Device };
        Self::new(name, ty, memory, Place::Arena(0))
    }

    pub fn scratch(backend: Backend, name: String, bytes: u64) -> Self {
        Self::written_by(backend, name, TensorType::new(DType::U8, [Dim::Fixed(bytes)]))
    }
}

impl Program {
    pub fn step_ids(&self) -> impl DoubleEndedIterator<Item = StepId> + Clone + use<> {
        (0..self.steps.len()).map(StepId::new)
    }

    pub fn tensor_ids(&self) -> impl DoubleEndedIterator<Item = TensorId> + Clone + use<> {
        (0..self.tensors.len()).map(TensorId::new)
    }

    /// Each state, and what it is in the next iteration.
    pub fn states(&self) -> impl Iterator<Item = (TensorId, TensorId)> {
        self.tensor_ids().filter_map(|id| match self[id].place {
            Place::State { next, .. } => Some((id, next)),
            _ => None,
        })
    }

    pub fn set_next(&mut self, state: TensorId, tensor: TensorId) {
        let Place::State { next, .. } = &mut self[state].place else { panic!("it is no state") };
        *next = tensor;
    }

    pub fn total_bytes(&self) -> u64 {
        self.tensors.iter().map(|tensor| tensor.ty.bytes()).fold(0, u64::saturating_add)
    }

    /// For each tensor, the step that writes it, as an output or as scratch. A view that has no
    /// step is ready when what it views is, and so has that tensor's.
    pub fn writers(&self) -> Vec<Option<StepId>> {
        let mut writers = vec![None; self.tensors.len()];
        for (index, step) in self.steps.iter().enumerate() {
            for tensor in step.written() {
                writers[tensor.index()] = Some(StepId::new(index));
            }
        }
        for id in self.tensor_ids() {
            if let (None, Some(alias)) = (writers[id.index()], self.alias(id)) {
                writers[id.index()] = writers[alias.of.index()];
            }
        }
        writers
    }
}

macro_rules! indexes {
    ($id:ty, $field:ident, $item:ty) => {
        impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    };
}

indexes!(StepId, steps, Step);
indexes!(TensorId, tensors, Tensor);
