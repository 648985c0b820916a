//! Holding a context, and making it current.

use std::{any::Any, ffi::c_void, marker::PhantomData, ptr, sync::Arc};

use cudarc::driver::sys::{self, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED};

use super::{
    api,
    devices::{DeviceInfo, device, device_count, device_info},
};
use crate::{Error, ErrorKind, Result, user_code::guarded_log};

/// Whatever owns a borrowed handle.
pub(crate) type KeepAlive = Option<Arc<dyn Any + Send + Sync>>;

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

/// See [`Context::bind`].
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
