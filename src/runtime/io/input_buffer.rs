//! Inputs that need no copy in each iteration: filled in place, or uploaded once.

use std::fmt;

use super::{
    binding::as_zeros_and_ones,
    inputs::{Given, Inputs},
    owned::OwnedTensor,
    ports::{Ports, Role, fits},
};
use crate::{
    DType, Dim, Element, Result,
    program::Memory,
    runtime::{
        memory::{Allocator, Block, Region},
        messages::bad_input,
    },
};

/// Host memory for an input's value, from [`Runtime::input_buffer`](crate::Runtime::input_buffer).
///
/// It starts with arbitrary contents, and may go to another thread. Fill it, and give it to
/// [`Inputs::buffer`].
pub struct InputBuffer(OwnedTensor);

impl InputBuffer {
    /// Its elements, in row-major order. Fails for another type than the input's.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.0.as_slice::<T>()?;
        Ok(bytemuck::cast_slice_mut(self.as_mut_bytes()))
    }

    /// The same as bytes, whatever its type.
    pub fn as_mut_bytes(&mut self) -> &mut [u8] {
        let Region { address, dtype, shape, .. } = self.0.region();
        let length = dtype.size() * shape.iter().product::<usize>();
        // SAFETY: host memory of this length, which nothing else has yet.
        unsafe { std::slice::from_raw_parts_mut(*address as *mut u8, length) }
    }
}

/// Ends the filling, so that the value can be shared.
impl From<InputBuffer> for OwnedTensor {
    fn from(buffer: InputBuffer) -> Self {
        buffer.0
    }
}

impl fmt::Debug for InputBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Ports {
    pub fn input_buffer(
        &self,
        name: &str,
        shape: &[usize],
        allocator: &Allocator,
    ) -> Result<InputBuffer> {
        let port = &self.all[self.input_position(name)?];
        let ty = &port.ty;
        if !fits(shape, &ty.shape) {
            let bounds: Vec<u64> = ty.shape.iter().map(Dim::max).collect();
            let message = format!("input `{name}` is {ty}, at most {bounds:?}, not {shape:?}");
            return Err(bad_input(message));
        }
        let Role::Input { route, .. } = &port.role else { unreachable!("it is an input") };
        let region = Region::whole(route.staging.take(allocator)?, ty.dtype, shape.to_vec());
        Ok(InputBuffer(OwnedTensor(region)))
    }

    /// The same inputs, with those on the GPU that each iteration would upload.
    pub fn upload_once(&self, mut inputs: Inputs, allocator: &Allocator) -> Result<Inputs> {
        for (name, given) in &mut inputs.tensors {
            let port = self.input_position(name).map(|position| &self.all[position]);
            if let (Ok(port), Given::Held(region)) = (port, given)
                && allocator.real_memory(port.memory) == Memory::Device
                && region.block.memory != Memory::Device
            {
                let flags = match (port.ty.dtype, region.dtype.size()) {
                    (DType::Bool, 1) => as_zeros_and_ones(region, region.shape.iter().product())?,
                    _ => None,
                };
                let on_host = OwnedTensor(flags.unwrap_or_else(|| region.clone()));
                let storage = allocator.filled(Memory::Device, on_host.contents().host_bytes()?)?;
                *region = Region::whole(Block::new(storage), region.dtype, region.shape.clone());
            }
        }
        Ok(inputs)
    }
}
