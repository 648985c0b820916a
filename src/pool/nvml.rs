//! Asks NVML which CPUs are near a GPU. Nothing else loads that library.

use nvml_wrapper::{Nvml, error::NvmlError};

use super::{cpus::Cpus, os};

/// NVML and CUDA number devices differently, so the device is found by its UUID.
pub(super) fn cpus_near(uuid: [u8; 16]) -> Result<Cpus, NvmlError> {
    let nvml = Nvml::init()?;
    let uuid = uuid_text(uuid);
    let device = (nvml.device_by_uuid(format!("GPU-{uuid}")))
        // NVML answers few questions about a MIG instance, so ask about its GPU.
        .or_else(|_| nvml.device_by_uuid(format!("MIG-{uuid}"))?.mig_parent_device())?;
    os::cpus_near(&device)
}

/// A UUID as NVIDIA's tools print it, without the prefix.
pub(crate) fn uuid_text(uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
