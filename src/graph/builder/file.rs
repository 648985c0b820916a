//! What the builder writes: a graph file's rows, and the fields that expansion takes away.

use serde::{Serialize, Serializer};

use crate::{
    graph::syntax::{ConstantRow, InputRow, NodeRow, OutputRow, StateRow, WeightRow},
    ops::{Params, Value},
    program::rows::DimRow,
    text::Text,
};

/// A graph or a block.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct BuiltFile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    pub name: Text<'static>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "in_order")]
    pub parameters: Vec<(String, Value)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<Text<'static>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<BuiltFile>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dims: Vec<DimRow<'static>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<InputEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constants: Vec<ConstantRow<'static>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<WeightRow<'static>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub state: Vec<StateRow<'static>>,
    pub nodes: Vec<NodeEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputRow<'static>>,
}

fn in_order<S: Serializer>(parameters: &[(String, Value)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(parameters.iter().map(|(name, value)| (name, value)))
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum InputEntry {
    OfGraph(InputRow<'static>),
    OfBlock(Text<'static>),
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum NodeEntry {
    Node(Box<NodeRow<'static>>),
    Use(Box<UseRow>),
}

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct UseRow {
    pub name: Text<'static>,
    #[serde(rename = "use")]
    pub block: Text<'static>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Text<'static>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Text<'static>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Text<'static>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Text<'static>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub otherwise: Vec<Text<'static>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    #[serde(skip_serializing_if = "Params::is_empty", serialize_with = "Value::write_params")]
    pub params: Params,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<Text<'static>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<Text<'static>>,
}
