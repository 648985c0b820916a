//! A plan file, field for field. `docs/plan-format.md` describes it.

use serde::{Deserialize, Serialize};

use crate::{
    limits,
    ops::{Params, Sharing, Value},
    program::{
        Backend, Memory, Policy, UNSTATED_COST_US,
        rows::{DimRow, ExtentRow, KernelArgRow, ShapeRow},
    },
    tensor::DType,
    text::{Text, at_most, is_default},
};

/// An external step's cost where the graph states 1, since 1 itself is stored where it states none.
pub(super) const STATED_ONE: f64 = UNSTATED_COST_US.next_up();

/// Steps, and tensors, in a plan: room for the copies and scratch of the largest graph.
const ROWS: usize = 4 * limits::NODES;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Plan", deny_unknown_fields)]
pub(super) struct PlanFile<'a> {
    pub version: u32,
    #[serde(borrow)]
    pub name: Text<'a>,
    pub policy: Policy,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_streams: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_memory: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u64>,
    pub fusion: bool,
    pub streams: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<u32>,
    pub arenas: Arenas,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub dims: Vec<DimRow<'a>>,
    #[serde(borrow, deserialize_with = "at_most::<ROWS, _, _>")]
    pub steps: Vec<StepRow<'a>>,
    #[serde(borrow, deserialize_with = "at_most::<ROWS, _, _>")]
    pub tensors: Vec<TensorRow<'a>>,
    #[serde(borrow)]
    pub outputs: Vec<OutputRow<'a>>,
    /// PTX, once for each source file.
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<Text<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arenas {
    pub device: u64,
    pub pinned: u64,
    pub host: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor", deny_unknown_fields)]
pub(super) struct TensorRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub dtype: DType,
    #[serde(borrow)]
    pub shape: ShapeRow<'a>,
    pub memory: Memory,
    #[serde(borrow)]
    pub place: PlaceRow<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Place")]
pub(super) enum PlaceRow<'a> {
    Input,
    Output,
    /// Little-endian elements, in base64.
    Constant(#[serde(borrow)] Text<'a>),
    Arena(u64),
    /// Its key.
    Weight(#[serde(borrow)] Text<'a>),
    State {
        #[serde(borrow)]
        next: Text<'a>,
        /// As a constant's. Without them, it starts at zero.
        #[serde(borrow, skip_serializing_if = "Option::is_none")]
        values: Option<Text<'a>>,
    },
    View(#[serde(borrow)] Text<'a>, u64),
    Overwrites(#[serde(borrow)] Text<'a>),
    Replaces(#[serde(borrow)] Text<'a>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Step", deny_unknown_fields)]
pub(super) struct StepRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    #[serde(borrow)]
    pub op: Text<'a>,
    pub backend: Backend,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<u32>,
    /// Whether the graph states that stream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i64,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub waits: Box<[Text<'a>]>,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub waits_previous: Box<[Text<'a>]>,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub inputs: Box<[Text<'a>]>,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub outputs: Box<[Text<'a>]>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub when: Option<Text<'a>>,
    /// None, or one for each output, where `""` is zero.
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub otherwise: Box<[Text<'a>]>,
    /// Only for an external operator, since a built-in knows its own.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub sharing: Box<[Sharing]>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub scratch: Option<Text<'a>>,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub after: Box<[Text<'a>]>,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    #[serde(serialize_with = "Value::write_params", deserialize_with = "Value::read_params")]
    pub params: Params,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<Box<KernelRow<'a>>>,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub fused: Box<[Text<'a>]>,
    pub cost_us: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Kernel", deny_unknown_fields)]
pub(super) struct KernelRow<'a> {
    /// A position in `modules`.
    pub module: usize,
    #[serde(borrow)]
    pub entry: Text<'a>,
    #[serde(borrow)]
    pub threads: [ExtentRow<'a>; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    #[serde(borrow)]
    pub args: Vec<KernelArgRow<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Output", deny_unknown_fields)]
pub(super) struct OutputRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    #[serde(borrow)]
    pub tensor: Text<'a>,
}
