//! Hands a chain to the host's code or the device's.

use super::{chain::Chain, cpu, device};
use crate::{
    BoxError, Result,
    cuda::Kernel,
    ops::{CpuCall, DeviceCall, Execute},
};

impl Execute for Chain {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        cpu::run(self, call);
        Ok(())
    }

    fn kernels(&self) -> Vec<Kernel> {
        device::kernels(self)
    }

    fn launch(&self, call: &mut DeviceCall) -> Result<()> {
        device::launch(self, call)
    }
}
