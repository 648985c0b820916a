//! A plan as JSON, for outside tools. It has every fact of `plan/view.rs`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::packing::Packing;
use crate::{
    Backend, Memory, Plan, PlanStep, PlanTensor,
    ops::Params,
    program::{Place, Program, TensorId, rows::Axis},
    text::is_default,
};

#[derive(Serialize)]
struct Json<'a> {
    name: &'a str,
    policy: String,
    streams: usize,
    source: Option<&'a str>,
    dims: Vec<NamedDim<'a>>,
    inputs: Vec<&'a str>,
    outputs: Vec<Output<'a>>,
    states: Vec<&'a str>,
    steps: Vec<Step<'a>>,
    buffers: Vec<Buffer<'a>>,
    arenas: BTreeMap<&'static str, u64>,
    packing: BTreeMap<&'static str, ArenaPacking>,
    tensors: BTreeMap<&'a str, Tensor<'a>>,
}

#[derive(Serialize)]
struct NamedDim<'a> {
    name: &'a str,
    max: u64,
}

#[derive(Serialize)]
struct Output<'a> {
    name: &'a str,
    tensor: &'a str,
}

#[derive(Serialize)]
struct ArenaPacking {
    proved_optimal: bool,
    lower_bound: u64,
    alignment: u64,
}

#[derive(Serialize)]
struct Step<'a> {
    name: &'a str,
    op: &'a str,
    backend: Backend,
    stream: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pinned: bool,
    #[serde(skip_serializing_if = "is_default")]
    priority: i32,
    waits: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waits_previous: Vec<&'a str>,
    inputs: Vec<&'a str>,
    outputs: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    otherwise: Vec<Option<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scratch: Option<&'a str>,
    params: &'a Params,
    cost_us: f64,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    fused: &'a [String],
}

impl<'a> Step<'a> {
    fn of(program: &'a Program, step: PlanStep<'a>) -> Self {
        let stored = &program.steps[step.index()];
        Self {
            name: step.name(),
            op: step.op(),
            backend: step.backend(),
            stream: step.stream(),
            pinned: step.is_pinned(),
            priority: step.priority(),
            waits: step.waits().map(PlanStep::name).collect(),
            waits_previous: step.waits_previous().map(PlanStep::name).collect(),
            inputs: step.inputs().map(PlanTensor::name).collect(),
            outputs: step.outputs().map(PlanTensor::name).collect(),
            when: step.when().map(PlanTensor::name),
            otherwise: step.otherwise().map(|tensor| tensor.map(PlanTensor::name)).collect(),
            scratch: step.scratch().map(PlanTensor::name),
            params: stored.params(),
            cost_us: step.cost_us(),
            fused: &stored.fused,
        }
    }
}

#[derive(Serialize)]
struct Buffer<'a> {
    name: &'a str,
    arena: &'static str,
    offset: u64,
    bytes: u64,
    /// Only where the graph or the compile states one.
    #[serde(skip_serializing_if = "Option::is_none")]
    alignment: Option<u64>,
}

impl<'a> Buffer<'a> {
    fn of(program: &Program, tensor: PlanTensor<'a>) -> Option<Self> {
        let is_stated = program.stated_alignment(TensorId::new(tensor.index())).is_some();
        Some(Self {
            name: tensor.name(),
            arena: tensor.memory().name(),
            offset: tensor.offset()?,
            bytes: tensor.bytes(),
            alignment: tensor.alignment().filter(|_| is_stated && tensor.within().is_none()),
        })
    }
}

#[derive(Serialize)]
struct Tensor<'a> {
    index: usize,
    dtype: &'static str,
    shape: Vec<Axis<'a>>,
    bytes: u64,
    memory: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alignment: Option<u64>,
    /// `input`, `constant`, `weight` or `state`.
    #[serde(skip_serializing_if = "Option::is_none")]
    given_as: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<&'a str>,
    /// A constant's elements, or those that a state starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    within: Option<Within<'a>>,
}

#[derive(Serialize)]
struct Within<'a> {
    tensor: &'a str,
    offset: u64,
    is_view: bool,
}

impl<'a> Tensor<'a> {
    fn of(program: &'a Program, tensor: PlanTensor<'a>) -> Self {
        let id = TensorId::new(tensor.index());
        let place = &program[id].place;
        let within = |(root, offset): (PlanTensor<'a>, u64)| Within {
            tensor: root.name(),
            offset,
            is_view: program.is_view(id),
        };
        Self {
            index: tensor.index(),
            dtype: tensor.dtype().name(),
            shape: tensor.shape().iter().map(Axis::of).collect(),
            bytes: tensor.bytes(),
            memory: tensor.memory().name(),
            offset: tensor.offset(),
            alignment: tensor.alignment(),
            given_as: place.given_as(),
            key: tensor.weight_key(),
            next: if let Place::State { next, .. } = place {
                Some(&program[*next].name)
            } else {
                None
            },
            base64: tensor
                .constant()
                .or(tensor.first_values())
                .map(|it| BASE64_STANDARD.encode(it)),
            within: tensor.within().map(within),
        }
    }
}

impl Plan {
    /// All that the plan's accessors tell, as `streamplan inspect --format json` prints it.
    pub fn to_json(&self) -> String {
        let program = self.program();
        let (packing, bases) = (Packing::of(program), program.arena_alignments());
        let arena_packing = |memory| ArenaPacking {
            proved_optimal: packing.is_optimal(memory),
            lower_bound: packing.least(memory),
            alignment: bases[memory as usize],
        };
        let json = Json {
            name: self.name(),
            policy: self.policy().to_string(),
            streams: self.streams(),
            source: self.source(),
            dims: self.dims().map(|(name, max)| NamedDim { name, max }).collect(),
            inputs: self.inputs().map(PlanTensor::name).collect(),
            outputs: self.outputs().map(|(name, it)| Output { name, tensor: it.name() }).collect(),
            states: self.states().map(PlanTensor::name).collect(),
            steps: self.steps().map(|step| Step::of(program, step)).collect(),
            buffers: self.tensors().filter_map(|tensor| Buffer::of(program, tensor)).collect(),
            arenas: Memory::ALL.map(|memory| (memory.name(), self.arena_bytes(memory))).into(),
            packing: Memory::ALL.map(|memory| (memory.name(), arena_packing(memory))).into(),
            tensors: self.tensors().map(|it| (it.name(), Tensor::of(program, it))).collect(),
        };
        serde_json::to_string(&json).expect("names and finite numbers always serialize")
    }
}
