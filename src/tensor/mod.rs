//! Element types, bounded shapes and the `.npy` format.

mod dtype;
mod id;
pub(crate) mod npy;
pub(crate) mod ragged;
mod shape;

pub use dtype::{DType, Element};
pub(crate) use id::{TensorId, typed_id};
pub(crate) use shape::TensorType;
pub use shape::{Device, Dim};
