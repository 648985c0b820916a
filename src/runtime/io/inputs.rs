//! What the caller gives to one iteration.

use std::fmt;

use super::{owned::OwnedTensor, tensor::Tensor};
use crate::{DType, Element, Error, runtime::memory::Region};

/// The inputs of one iteration. It owns them, so that they outlive asynchronous work.
#[derive(Clone, Default)]
#[must_use]
pub struct Inputs {
    pub(crate) tensors: Vec<(String, Given)>,
    pub(crate) destinations: Vec<(String, Destination)>,
    pub(crate) dims: Vec<(String, usize)>,
}

#[derive(Clone)]
pub(crate) enum Given {
    Held(Region),
    /// The caller's own device memory.
    Raw {
        address: u64,
        dtype: DType,
        shape: Vec<usize>,
    },
    /// Reported on submission, so that the builder's calls can be chained.
    Refused(Error),
}

/// The caller's own device memory for an output.
#[derive(Clone, Copy)]
pub(crate) struct Destination {
    pub address: u64,
    pub bytes: usize,
    pub dtype: DType,
}

impl Inputs {
    /// No inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a copy of host data, in row-major order. It is uploaded if the input is on the GPU.
    pub fn host<T: Element>(mut self, name: &str, shape: &[usize], data: &[T]) -> Self {
        let region = Region::copied(T::DTYPE, shape, bytemuck::cast_slice(data));
        self.tensors.push((name.to_owned(), region.map_or_else(Given::Refused, Given::Held)));
        self
    }

    /// Gives a tensor, without a copy if it is already where the plan takes it. Its scope may close
    /// at once.
    pub fn tensor(mut self, name: &str, tensor: &Tensor<'_>) -> Self {
        self.tensors.push((name.to_owned(), Given::Held(tensor.region())));
        self
    }

    /// As [`Self::tensor`], for a tensor that has no scope.
    pub fn owned(mut self, name: &str, tensor: &OwnedTensor) -> Self {
        self.tensors.push((name.to_owned(), Given::Held(tensor.0.clone())));
        self
    }

    /// Gives a buffer that has been filled.
    pub fn buffer(self, name: &str, buffer: impl Into<OwnedTensor>) -> Self {
        self.owned(name, &buffer.into())
    }

    /// Sets a named dimension that no input's shape gives. Otherwise it is at its bound.
    pub fn dim(mut self, name: &str, value: usize) -> Self {
        self.dims.push((name.to_owned(), value));
        self
    }

    /// Gives the caller's own device memory as an input.
    ///
    /// # Safety
    /// `address` is a `CUdeviceptr` to a dense tensor of this type and shape in the runtime's
    /// context. It stays allocated and unwritten until the iteration has finished on the device.
    pub unsafe fn device_raw(
        mut self,
        name: &str,
        address: u64,
        dtype: DType,
        shape: &[usize],
    ) -> Self {
        self.tensors.push((name.to_owned(), Given::Raw { address, dtype, shape: shape.to_vec() }));
        self
    }

    /// Has an output written to the caller's own device memory, with room for `elements`.
    ///
    /// # Safety
    /// `address` is a `CUdeviceptr` to that room in the runtime's context. It stays allocated,
    /// and nothing else uses it, until the iteration has finished on the device.
    pub unsafe fn output_raw(
        mut self,
        name: &str,
        address: u64,
        dtype: DType,
        elements: usize,
    ) -> Self {
        let bytes = elements.saturating_mul(dtype.size());
        self.destinations.push((name.to_owned(), Destination { address, bytes, dtype }));
        self
    }

    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn merged(mut self, more: Self) -> Self {
        self.tensors.extend(more.tensors);
        self.destinations.extend(more.destinations);
        self.dims.extend(more.dims);
        self
    }

    /// Fails the iteration that this is given to.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn refuse(mut self, name: &str, reason: &str) -> Self {
        self.tensors
            .push((name.to_owned(), Given::Refused(Error::new(crate::ErrorKind::Input, reason))));
        self
    }
}

impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tensors.iter().map(|(name, _)| name)).finish()
    }
}
