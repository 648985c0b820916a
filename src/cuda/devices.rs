//! Finding the driver and its devices.

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::api;
use crate::{Error, ErrorKind, Result};

pub(crate) struct DriverInfo {
    pub version: String,
    pub devices: Vec<DeviceInfo>,
}

pub(crate) struct DeviceInfo {
    pub name: String,
    pub uuid: [u8; 16],
    pub memory_bytes: u64,
    pub compute_capability: (u32, u32),
}

/// How many GPUs there are: at least one, or an error that starts with "no GPU".
pub(crate) fn device_count() -> Result<usize> {
    let no_gpu = |cause: String| Error::new(ErrorKind::Device, format!("no GPU: {cause}"));
    // SAFETY: loads the driver's library, whose initializers have no precondition.
    if !unsafe { sys::is_culib_present() } {
        return Err(no_gpu("the CUDA driver (libcuda) is not installed".into()));
    }
    let mut count = 0;
    // SAFETY: the library is present, and the pointer is to a local.
    let started = unsafe { api::cuInit(0).and_then(|()| api::cuDeviceGetCount(&mut count)) };
    match started.and_then(|()| version()).map_err(|cause| no_gpu(cause.to_string()))? {
        (major, minor) if major < 12 => Err(no_gpu(format!(
            "the driver supports CUDA {major}.{minor}, and 12.0 (driver 525) is needed"
        ))),
        _ if count < 1 => Err(no_gpu("the CUDA driver lists none".into())),
        _ => Ok(count as usize),
    }
}

fn version() -> Result<(i32, i32)> {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { api::cuDriverGetVersion(&mut version) }?;
    Ok((version / 1000, version % 1000 / 10))
}

pub(crate) fn describe() -> Result<DriverInfo> {
    let devices = (0..device_count()?).map(|ordinal| device_info(device(ordinal)?));
    let (devices, (major, minor)) = (devices.collect::<Result<_>>()?, version()?);
    Ok(DriverInfo { version: format!("{major}.{minor}"), devices })
}

pub(super) fn device(ordinal: usize) -> Result<sys::CUdevice> {
    let mut device = 0;
    // SAFETY: the pointer is to a local.
    unsafe { api::cuDeviceGet(&mut device, ordinal as i32) }?;
    Ok(device)
}

pub(super) fn device_info(device: sys::CUdevice) -> Result<DeviceInfo> {
    let mut name = [0u8; 256];
    let mut uuid = sys::CUuuid { bytes: [0; 16] };
    let (mut memory, mut major, mut minor) = (0, 0, 0);
    // SAFETY: each pointer is to a local of the size that the call expects.
    unsafe {
        api::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device)?;
        api::cuDeviceGetUuid_v2(&mut uuid, device)?;
        api::cuDeviceTotalMem_v2(&mut memory, device)?;
        for (value, attribute) in [
            (&mut major, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
            (&mut minor, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        ] {
            api::cuDeviceGetAttribute(value, attribute, device)?;
        }
    }
    let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default();
    Ok(DeviceInfo {
        name: name.to_string_lossy().into_owned(),
        uuid: bytemuck::cast(uuid.bytes),
        memory_bytes: memory as u64,
        compute_capability: (major as u32, minor as u32),
    })
}
