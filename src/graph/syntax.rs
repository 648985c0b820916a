//! A graph file, field for field. `docs/graph-format.md` describes it.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::{
    limits,
    ops::{Params, Value},
    program::{
        Backend,
        rows::{DimRow, ExtentRow, KernelArgRow, ShapeRow},
    },
    tensor::{DType, Device},
    text::{Text, at_most, is_default},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename = "Graph", deny_unknown_fields)]
pub(super) struct GraphFile<'a> {
    pub version: Option<u32>,
    #[serde(borrow, default)]
    pub name: Text<'a>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub dims: Vec<DimRow<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "at_most::<{ limits::NODES }, _, _>")]
    pub inputs: Vec<InputRow<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub constants: Vec<ConstantRow<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "at_most::<{ limits::NODES }, _, _>")]
    pub weights: Vec<WeightRow<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "at_most::<{ limits::NODES }, _, _>")]
    pub state: Vec<StateRow<'a>>,
    #[serde(borrow, deserialize_with = "at_most::<{ limits::NODES }, _, _>")]
    pub nodes: Vec<NodeRow<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputRow<'a>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Input", deny_unknown_fields)]
pub(super) struct InputRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub dtype: DType,
    #[serde(borrow)]
    pub shape: ShapeRow<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: Device,
}

/// Has one of `file`, `values` and `base64`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename = "Constant", deny_unknown_fields)]
pub(super) struct ConstantRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<DType>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub shape: Option<ShapeRow<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub file: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Value>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub base64: Option<Text<'a>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Weight", deny_unknown_fields)]
pub(super) struct WeightRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub dtype: DType,
    #[serde(borrow)]
    pub shape: ShapeRow<'a>,
    /// By default, its name.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub key: Option<Text<'a>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "State", deny_unknown_fields)]
pub(super) struct StateRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub dtype: DType,
    #[serde(borrow)]
    pub shape: ShapeRow<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: Device,
    /// The tensor that it is in the next iteration.
    #[serde(borrow)]
    pub next: Text<'a>,
    /// What it starts at, if not zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Node", deny_unknown_fields)]
pub(super) struct NodeRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    #[serde(borrow)]
    pub op: Text<'a>,
    pub backend: Backend,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub inputs: Box<[Text<'a>]>,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub outputs: Box<[ResultRow<'a>]>,
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub after: Box<[Text<'a>]>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub when: Option<Text<'a>>,
    /// None, or one for each output, where `""` is zero.
    #[serde(borrow, default, skip_serializing_if = "<[_]>::is_empty")]
    pub otherwise: Box<[Text<'a>]>,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    #[serde(serialize_with = "Value::write_params", deserialize_with = "Value::read_params")]
    pub params: Params,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<Box<KernelRow<'a>>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scratch_bytes: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<u32>,
}

impl<'a> NodeRow<'a> {
    pub fn new(name: Text<'a>, op: Text<'a>, backend: Backend) -> Self {
        Self {
            name,
            op,
            backend,
            inputs: Box::default(),
            outputs: Box::default(),
            after: Box::default(),
            when: None,
            otherwise: Box::default(),
            params: Params::new(),
            kernel: None,
            scratch_bytes: 0,
            keep: false,
            cost_us: None,
            priority: None,
            stream: None,
        }
    }

    pub fn is_external(&self) -> bool {
        self.op.contains('.')
    }
}

/// One of a node's outputs. A built-in needs only the name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename = "Output", deny_unknown_fields)]
pub(super) struct ResultRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<DType>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub shape: Option<ShapeRow<'a>>,
    /// This and the next two name one of the node's inputs.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub view_of: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub overwrites: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub may_overwrite: Option<Text<'a>>,
    /// Where a view starts, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename = "Kernel", deny_unknown_fields)]
pub(super) struct KernelRow<'a> {
    #[serde(borrow)]
    pub file: Text<'a>,
    #[serde(borrow)]
    pub entry: Text<'a>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<ExtentRow<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub block: Vec<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared_bytes: u32,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<KernelArgRow<'a>>,
    /// Further folders in which headers are looked for.
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<Text<'a>>,
}

/// One of the graph's outputs: `"y"`, or `(name: "y", device: Cpu)`.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum OutputRow<'a> {
    Name(Text<'a>),
    Placed(PlacedOutput<'a>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlacedOutput<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    /// By default, the one of this name.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub tensor: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
}

impl OutputRow<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Name(name) | Self::Placed(PlacedOutput { name, .. }) => name,
        }
    }

    pub fn tensor(&self) -> &str {
        match self {
            Self::Placed(PlacedOutput { tensor: Some(tensor), .. }) => tensor,
            _ => self.name(),
        }
    }

    pub fn device(&self) -> Option<Device> {
        if let Self::Placed(placed) = self { placed.device } else { None }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for OutputRow<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(OutputVisitor)
    }
}

struct OutputVisitor;

impl<'de> Visitor<'de> for OutputVisitor {
    type Value = OutputRow<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tensor's name in quotes, or `(name: \"y\", device: Cpu)`")
    }

    fn visit_borrowed_str<E>(self, name: &'de str) -> Result<Self::Value, E> {
        Ok(OutputRow::Name(name.into()))
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(OutputRow::Name(name.to_owned().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        PlacedOutput::deserialize(MapAccessDeserializer::new(fields)).map(OutputRow::Placed)
    }
}
