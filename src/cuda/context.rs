//! Finding the driver and its devices, and holding a context.

use std::{any::Any, ffi::c_void, marker::PhantomData, ptr, sync::Arc};

use cudarc::driver::sys::{
    self, CUdevice_attribute as Attribute, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
};

use super::api;
use crate::{Error, ErrorKind, Result, user_code::guarded_log};

/// Whatever owns a borrowed handle.
pub(crate) type KeepAlive = Option<Arc<dyn Any + Send + Sync>>;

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

fn device(ordinal: usize) -> Result<sys::CUdevice> {
    let mut device = 0;
    // SAFETY: the pointer is to a local.
    unsafe { api::cuDeviceGet(&mut device, ordinal as i32) }?;
    Ok(device)
}

fn device_info(device: sys::CUdevice) -> Result<DeviceInfo> {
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

/// A device's primary context, or the caller's own.
pub(crate) struct Context {
    raw: sys::CUcontext,
    retained: Option<sys::CUdevice>,
    _owner: KeepAlive,
}

// SAFETY: a context may be current on any number of threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn primary(ordinal: usize) -> Result<Arc<Self>> {
        let count = device_count()?;
        if ordinal >= count {
            let message = format!("no GPU cuda:{ordinal}: the last one is cuda:{}", count - 1);
            return Err(Error::new(ErrorKind::Device, message));
        }
        let (device, mut raw) = (device(ordinal)?, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { api::cuDevicePrimaryCtxRetain(&mut raw, device) }?;
        Ok(Arc::new(Self { raw, retained: Some(device), _owner: None }))
    }

    /// # Safety
    /// `raw` is a context that outlives the result.
    pub unsafe fn borrowed(raw: *mut c_void, owner: KeepAlive) -> Arc<Self> {
        Arc::new(Self { raw: raw.cast(), retained: None, _owner: owner })
    }

    pub fn raw(&self) -> *mut c_void {
        self.raw.cast()
    }

    /// Makes this context current until the guard drops, then puts back what the thread had.
    ///
    /// Meanwhile the thread's capture mode is relaxed. By default, waiting, allocating and freeing
    /// fail while any other thread captures, though our streams are no part of its capture.
    pub fn bind(&self) -> Result<Bound> {
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { api::cuCtxGetCurrent(&mut current) }?;
        let mut bound = Bound { previous: None, mode: None };
        if current != self.raw {
            // SAFETY: the context is alive.
            unsafe { api::cuCtxSetCurrent(self.raw) }?;
            bound.previous = Some(current);
        }
        bound.mode = Some(CaptureMode::set(CU_STREAM_CAPTURE_MODE_RELAXED)?);
        Ok(bound)
    }

    /// For cleaning up, which a single failed call should not prevent.
    pub fn bind_insistently(&self) -> Option<Bound> {
        self.bind().or_else(|_| self.bind()).ok()
    }

    /// The device's number and description.
    pub fn device(&self) -> Result<(usize, DeviceInfo)> {
        let mut current = 0;
        // SAFETY: the pointer is to a local.
        unsafe { api::cuCtxGetDevice(&mut current) }?;
        let ordinal = (0..device_count()?).find(|&n| device(n).is_ok_and(|it| it == current));
        Ok((ordinal.unwrap_or(0), device_info(current)?))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: no argument.
        unsafe { api::cuCtxSynchronize() }
    }

    /// Frees a handle. There is nobody to tell of a failure, and after a fault all calls fail.
    pub(super) fn release(&self, free: impl FnOnce() -> Result<()>) {
        let _bound = self.bind_insistently();
        if let Err(error) = free() {
            guarded_log!(Debug, "{error}");
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(device) = self.retained {
            // SAFETY: balances the retain in `primary`; every handle holds an `Arc` of `self`.
            let _ = unsafe { api::cuDevicePrimaryCtxRelease_v2(device) };
        }
    }
}

pub(crate) struct Bound {
    previous: Option<sys::CUcontext>,
    mode: Option<CaptureMode>,
}

impl Drop for Bound {
    fn drop(&mut self) {
        drop(self.mode.take());
        if let Some(previous) = self.previous {
            // SAFETY: null, or a context that was current on this thread a moment ago.
            let _ = unsafe { api::cuCtxSetCurrent(previous) };
        }
    }
}

/// Which captures forbid this thread the calls that no capture can record. Dropping it puts back
/// the thread's mode.
pub(super) struct CaptureMode {
    previous: sys::CUstreamCaptureMode,
    _thread: PhantomData<*const ()>,
}

impl CaptureMode {
    pub fn set(mut mode: sys::CUstreamCaptureMode) -> Result<Self> {
        // SAFETY: the pointer is to a local.
        unsafe { api::cuThreadExchangeStreamCaptureMode(&mut mode) }?;
        Ok(Self { previous: mode, _thread: PhantomData })
    }
}

impl Drop for CaptureMode {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a field.
        let _ = unsafe { api::cuThreadExchangeStreamCaptureMode(&mut self.previous) };
    }
}
