//! What the caller gives to an iteration and gets from it.

mod binding;
mod borrowed;
mod input_buffer;
mod inputs;
mod outputs;
mod owned;
mod ports;
mod scope;
mod store;
mod tensor;

pub(crate) use self::{
    binding::{Binding, Upload},
    ports::{Ports, alignments, stands_for, unknown},
};
pub use self::{
    input_buffer::InputBuffer, inputs::Inputs, outputs::Outputs, owned::OwnedTensor, scope::Scope,
    tensor::Tensor,
};
