//! Sorts a reduction's axes, and hands it to the host or the device.

use super::Reduce;
use crate::{
    BoxError, Result,
    cuda::Kernel,
    ops::{
        CpuCall, DeviceCall, Execute,
        numeric::{block::dense_axes, lane::with_lane},
    },
};

/// A tensor seen as `[outer, length, inner]`, of which the middle is reduced.
pub(super) struct ReducedShape {
    /// Extents and strides.
    pub kept: Vec<(usize, usize)>,
    pub reduced: Vec<(usize, usize)>,
    pub outer: usize,
    pub length: usize,
    /// The elements of the kept axes that follow the last reduced one.
    pub inner: usize,
}

impl ReducedShape {
    pub fn new(shape: &[usize], axes: &[usize]) -> Self {
        let mut layout = Self { kept: vec![], reduced: vec![], outer: 1, length: 1, inner: 1 };
        for (axis, (extent, stride)) in dense_axes(shape).enumerate().filter(|it| it.1.0 != 1) {
            if axes.contains(&axis) {
                layout.reduced.push((extent, stride));
                layout.length *= extent;
                layout.outer *= std::mem::replace(&mut layout.inner, 1);
            } else {
                layout.kept.push((extent, stride));
                layout.inner *= extent;
            }
        }
        layout
    }
}

impl Execute for Reduce {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        with_lane!(self.running_type(), A => self.run_in::<A>(call));
        Ok(())
    }

    fn kernels(&self) -> Vec<Kernel> {
        self.device_kernels()
    }

    fn launch(&self, call: &mut DeviceCall) -> Result<()> {
        self.launch_passes(call)
    }
}
