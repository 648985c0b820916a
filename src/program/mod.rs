//! Steps and tensors as plain data: what the front end makes, the compiler fills in, the checker
//! proves and the runtime reads.

mod ids;
mod kernel;
mod names;
mod policy;
pub(crate) mod ptx;
pub(crate) mod rows;

use serde::{Deserialize, Serialize};

pub(crate) use ids::{StepId, StreamId, TensorId};
pub(crate) use kernel::{Extent, KernelArg, UserKernel};
pub(crate) use names::{FreshNames, is_valid_name};
pub use policy::Policy;

use crate::{
    ops::{self, Op, OpError, Params},
    tensor::{DType, Device, Dim, TensorType},
};

/// Every offset in an arena is a multiple of this.
pub(crate) const ALIGNMENT: u64 = 256;
/// Named dimensions in a graph.
pub(crate) const MAX_DIMS: usize = 256;
/// Microseconds in one step, so that sums of costs stay finite.
pub(crate) const MAX_COST_US: f64 = 1e15;
/// Bytes in all tensors together, so that sums of sizes cannot overflow.
pub(crate) const MAX_TOTAL_BYTES: u64 = 1 << 56;

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub name: String,
    /// Every [`Dim::Named`] in use, the source's included.
    pub dims: Vec<Dim>,
    pub tensors: Vec<Tensor>,
    /// In topological order; once scheduled, in issue order.
    pub steps: Vec<Step>,
    /// The graph's outputs. A name differs from its tensor's where a copy was asked for.
    pub outputs: Vec<(String, TensorId)>,
    pub settings: Settings,
    pub streams: u32,
    /// The most device steps that are pairwise independent, where that was affordable to find.
    pub width: Option<u32>,
    /// Bytes, indexed by [`Memory`].
    pub arenas: [u64; 3],
}

/// The options that a plan was compiled with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub policy: Policy,
    pub max_streams: Option<u32>,
    pub max_memory: Option<u64>,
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
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub name: String,
    /// The operator's name; for an added copy `stage`, `upload` or `download`.
    pub op: String,
    pub action: Action,
    pub backend: Backend,
    pub params: Params,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
    /// An arena tensor of bytes that this step alone uses, in the memory of its outputs.
    pub scratch: Option<TensorId>,
    /// Dependencies that move no data.
    pub after: Vec<StepId>,
    pub cost_us: f64,
    /// The other nodes whose work this step has taken over.
    pub fused: Vec<String>,
    /// `None` for a host step, and until scheduled.
    pub stream: Option<StreamId>,
    /// Earlier steps that this one waits for, beyond the one before it on its stream.
    pub waits: Vec<StepId>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Builtin,
    /// Bound by name at run time.
    External,
    Kernel(Box<UserKernel>),
    /// A `Cpu` step that copies a host input or constant to pinned memory.
    Stage,
    /// A `Mixed` step that copies pinned memory to the device.
    Upload,
    /// A `Gpu` step that copies device memory to pinned memory.
    Download,
}

impl Action {
    /// The added copies, with the operator name and the backend of each.
    pub const COPIES: [(Self, &str, Backend); 3] = [
        (Self::Stage, "stage", Backend::Cpu),
        (Self::Upload, "upload", Backend::Mixed),
        (Self::Download, "download", Backend::Gpu),
    ];
}

impl Tensor {
    /// A temporary that a step with this backend writes.
    pub fn written_by(backend: Backend, name: String, ty: TensorType) -> Self {
        let memory = if backend == Backend::Cpu { Memory::Host } else { Memory::Device };
        Self { name, ty, memory, place: Place::Arena(0) }
    }

    pub fn scratch(backend: Backend, name: String, bytes: u64) -> Self {
        Self::written_by(backend, name, TensorType::new(DType::U8, [Dim::Fixed(bytes)]))
    }
}

impl Step {
    /// An unscheduled step of unit cost, with no tensors or parameters yet.
    pub fn new(name: String, op: &str, action: Action, backend: Backend) -> Self {
        Self {
            name,
            op: op.to_owned(),
            action,
            backend,
            params: Params::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            scratch: None,
            after: Vec::new(),
            cost_us: 1.0,
            fused: Vec::new(),
            stream: None,
            waits: Vec::new(),
        }
    }
}

impl Program {
    /// For each tensor, the step that writes it, as an output or as scratch.
    pub fn writers(&self) -> Vec<Option<StepId>> {
        let mut writers = vec![None; self.tensors.len()];
        for (index, step) in self.steps.iter().enumerate() {
            for tensor in step.outputs.iter().chain(&step.scratch) {
                writers[tensor.index()] = Some(StepId::new(index));
            }
        }
        writers
    }

    /// The operator of an [`Action::Builtin`] step, at its parameters and input types.
    pub fn builtin(&self, step: &Step) -> Result<Box<dyn Op>, OpError> {
        let inputs: Vec<TensorType> = step.inputs.iter().map(|&id| self[id].ty.clone()).collect();
        let builtin = ops::find(&step.op)
            .ok_or_else(|| OpError::new(format!("no built-in operator is named `{}`", step.op)))?;
        builtin.instantiate(&step.params, &inputs, &self.dims)
    }
}
