//! The code that each step is bound to, and what a user's operator is given.

mod device;
mod host;
mod kernels;
mod node;
mod operands;
mod registry;
mod routine;

pub use self::{
    device::{DeviceBuffer, DeviceOperator, DeviceStep},
    host::{HostOperator, HostStep},
    node::Node,
};
pub(crate) use self::{
    operands::Operands,
    registry::Registry,
    routine::{DeviceFn, HostFn, Routine},
};
