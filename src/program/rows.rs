//! Dimensions and kernel arguments as files write them.

use std::{fmt, ops::Deref};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IntoDeserializer, SeqAccess, Visitor},
};

use super::{Extent, KernelArg};
use crate::{
    limits,
    tensor::Dim,
    text::{Text, at_most},
};

/// `(name: "batch", max: 32)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Dim", deny_unknown_fields)]
pub(crate) struct DimRow<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub max: u64,
}

/// `64`, `"batch"` or `"<=1024"`.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Axis<'a> {
    Size(u64),
    Name(Text<'a>),
}

impl<'a> Axis<'a> {
    pub fn of(dim: &'a Dim) -> Self {
        match dim {
            Dim::Fixed(size) => Self::Size(*size),
            Dim::Named { name, .. } => Self::Name(Text::from(&**name)),
            Dim::PerSample(_) => Self::Name(dim.to_string().into()),
        }
    }

    /// The dimension that this stands for, or the name that `dims` lacks.
    pub fn resolve(&self, dims: &[Dim]) -> Result<Dim, &str> {
        match self {
            Self::Size(size) => Ok(Dim::Fixed(*size)),
            Self::Name(name) => match name.strip_prefix("<=") {
                Some(bound) => bound.parse().ok().map(Dim::PerSample),
                None => dims.iter().find(|dim| dim.name() == Some(name)).cloned(),
            }
            .ok_or(name),
        }
    }
}

/// A list of axes. Reading stops at the limit on rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ShapeRow<'a>(
    #[serde(borrow, deserialize_with = "at_most::<{ limits::RANK }, _, _>")] pub Vec<Axis<'a>>,
);

impl<'a> Deref for ShapeRow<'a> {
    type Target = [Axis<'a>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A product of dimensions: one alone, or a list.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct ExtentRow<'a>(pub Vec<Axis<'a>>);

impl<'a> ExtentRow<'a> {
    pub fn of(extent: &'a Extent) -> Self {
        Self(extent.iter().map(Axis::of).collect())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Argument")]
pub(crate) enum KernelArgRow<'a> {
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    Size(#[serde(borrow)] ExtentRow<'a>),
}

impl<'a> KernelArgRow<'a> {
    pub fn of(arg: &'a KernelArg) -> Self {
        match *arg {
            KernelArg::I32(number) => Self::I32(number),
            KernelArg::I64(number) => Self::I64(number),
            KernelArg::F32(number) => Self::F32(number),
            KernelArg::F64(number) => Self::F64(number),
            KernelArg::Size(ref extent) => Self::Size(ExtentRow::of(extent)),
        }
    }

    pub fn resolve(&self, extent: impl FnOnce(&ExtentRow) -> Option<Extent>) -> Option<KernelArg> {
        Some(match *self {
            Self::I32(number) => KernelArg::I32(number),
            Self::I64(number) => KernelArg::I64(number),
            Self::F32(number) => KernelArg::F32(number),
            Self::F64(number) => KernelArg::F64(number),
            Self::Size(ref row) => KernelArg::Size(extent(row)?),
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Axis<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AxisVisitor)
    }
}

struct AxisVisitor;

impl<'de> Visitor<'de> for AxisVisitor {
    type Value = Axis<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a size, or a dimension's name in quotes")
    }

    fn visit_u64<E>(self, size: u64) -> Result<Self::Value, E> {
        Ok(Axis::Size(size))
    }

    fn visit_i64<E: de::Error>(self, size: i64) -> Result<Self::Value, E> {
        let negative = "a size cannot be negative; for one that varies, declare a name in `dims`";
        size.try_into().map(Axis::Size).map_err(|_| E::custom(negative))
    }

    fn visit_f64<E: de::Error>(self, size: f64) -> Result<Self::Value, E> {
        match crate::ops::Value::Float(size).as_i64() {
            Some(size) => self.visit_i64(size),
            None if size > 1e15 => Err(E::custom("this size is too large")),
            None => Err(E::custom("a size must be a whole number")),
        }
    }

    fn visit_borrowed_str<E>(self, name: &'de str) -> Result<Self::Value, E> {
        Ok(Axis::Name(name.into()))
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(Axis::Name(name.to_owned().into()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Err(E::custom("a dimension's name needs quotes, as in `[\"batch\", 64]`"))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for ExtentRow<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ExtentVisitor).map(ExtentRow)
    }
}

struct ExtentVisitor;

impl<'de> Visitor<'de> for ExtentVisitor {
    type Value = Vec<Axis<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a size, a dimension's name in quotes, or a list of them to multiply")
    }

    fn visit_u64<E>(self, size: u64) -> Result<Self::Value, E> {
        Ok(vec![Axis::Size(size)])
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(vec![Axis::deserialize(name.into_deserializer())?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        at_most::<{ limits::RANK }, _, _>(de::value::SeqAccessDeserializer::new(items))
    }
}
