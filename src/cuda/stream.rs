//! Streams, events and asynchronous copies.

use std::{collections::BTreeMap, ffi::c_void, ops::Deref, ptr, sync::Arc};

use cudarc::driver::sys;
use parking_lot::Mutex;

use super::{Allocation, Context, api};
use crate::Result;

/// A stream of ours or of the caller's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StreamRef(pub(super) sys::CUstream);

// SAFETY: the driver's streams may be used from any thread.
unsafe impl Send for StreamRef {}
// SAFETY: as above.
unsafe impl Sync for StreamRef {}

impl StreamRef {
    /// # Safety
    /// `raw` is a stream that outlives every use of the result.
    pub unsafe fn from_raw(raw: *mut c_void) -> Self {
        Self(raw.cast())
    }

    pub fn raw(self) -> *mut c_void {
        self.0.cast()
    }

    pub fn wait(self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { api::cuStreamWaitEvent(self.0, event.raw, 0) }
    }

    pub fn record(self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { api::cuEventRecord(event.raw, self.0) }
    }

    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { api::cuStreamSynchronize(self.0) }
    }

    /// # Safety
    /// Both ranges stay allocated, and unused by others, until the copy has finished.
    pub unsafe fn upload(self, device: u64, host: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { api::cuMemcpyHtoDAsync_v2(device, host as *const c_void, bytes, self.0) }
    }

    /// # Safety
    /// As for [`Self::upload`].
    pub unsafe fn download(self, host: u64, device: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { api::cuMemcpyDtoHAsync_v2(host as *mut c_void, device, bytes, self.0) }
    }

    /// # Safety
    /// As for [`Self::upload`].
    pub unsafe fn copy(self, to: u64, from: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { api::cuMemcpyDtoDAsync_v2(to, from, bytes, self.0) }
    }

    /// Copies between the device memory of two contexts.
    ///
    /// # Safety
    /// As for [`Self::upload`].
    pub unsafe fn copy_peer(
        self,
        (to, to_context): (u64, &Context),
        (from, from_context): (u64, &Context),
        bytes: usize,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let (ours, theirs) = (to_context.raw().cast(), from_context.raw().cast());
        // SAFETY: the caller's promise.
        unsafe { api::cuMemcpyPeerAsync(to, ours, from, theirs, bytes, self.0) }
    }

    /// Fills device or pinned memory with zeros.
    ///
    /// # Safety
    /// As for [`Self::upload`].
    pub unsafe fn zero(self, to: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { api::cuMemsetD8Async(to, 0, bytes, self.0) }
    }
}

/// A stream that is not ordered against the default stream.
pub(crate) struct Stream {
    handle: StreamRef,
    /// By slot.
    workspaces: Mutex<BTreeMap<usize, Allocation>>,
    context: Arc<Context>,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Self::raised(context, 0)
    }

    /// How many priorities the current context has above the lowest, which is the default.
    pub fn higher_priorities() -> Result<usize> {
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { api::cuCtxGetStreamPriorityRange(&mut least, &mut greatest) }?;
        Ok(greatest.unsigned_abs() as usize)
    }

    /// A stream whose priority is this many above the default.
    pub fn raised(context: &Arc<Context>, levels: usize) -> Result<Self> {
        let mut raw = ptr::null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the pointer is to a local.
        unsafe {
            match levels {
                0 => api::cuStreamCreate(&mut raw, flags),
                // CUDA counts downwards.
                _ => api::cuStreamCreateWithPriority(&mut raw, flags, -(levels as i32)),
            }
        }?;
        Ok(Self { handle: StreamRef(raw), workspaces: Mutex::default(), context: context.clone() })
    }

    /// Memory for a library's work on this stream, allocated at first use; `bytes` never changes.
    /// Each slot has its own, since work in a graph leaves the stream that it was captured on, and
    /// may then overlap another iteration's.
    pub(super) fn workspace(&self, slot: usize, bytes: usize) -> Result<u64> {
        let mut workspaces = self.workspaces.lock();
        if let Some(workspace) = workspaces.get(&slot) {
            return Ok(workspace.address());
        }
        // This may fall in a capture of ours, which must not forbid it.
        let _bound = self.context.bind()?;
        let workspace = Allocation::device(&self.context, bytes)?;
        Ok(workspaces.entry(slot).or_insert(workspace).address())
    }
}

impl Deref for Stream {
    type Target = StreamRef;

    fn deref(&self) -> &StreamRef {
        &self.handle
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the driver lets queued work finish.
        self.context.release(|| unsafe { api::cuStreamDestroy_v2(self.handle.0) });
    }
}

#[derive(Clone, Copy)]
pub(crate) enum EventKind {
    /// The cheapest to record. A thread that waits for it spins, and so answers soonest.
    Order,
    /// A thread that waits for it sleeps, leaving its core to host steps.
    Sleep,
    Timing,
}

pub(crate) struct Event {
    raw: sys::CUevent,
    context: Arc<Context>,
}

// SAFETY: the driver's events may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub fn new(context: &Arc<Context>, kind: EventKind) -> Result<Self> {
        use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        let flags = match kind {
            EventKind::Order => CU_EVENT_DISABLE_TIMING as u32,
            EventKind::Sleep => CU_EVENT_DISABLE_TIMING as u32 | CU_EVENT_BLOCKING_SYNC as u32,
            EventKind::Timing => 0,
        };
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { api::cuEventCreate(&mut raw, flags) }?;
        Ok(Self { raw, context: context.clone() })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { api::cuEventSynchronize(self.raw) }
    }

    pub fn has_happened(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        unsafe { api::cuEventQuery(self.raw) }
    }

    /// Both events are [`EventKind::Timing`] and have finished.
    pub fn micros_since(&self, start: &Self) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are alive, and the pointer is to a local.
        unsafe { api::cuEventElapsedTime(&mut milliseconds, start.raw, self.raw) }?;
        Ok(f64::from(milliseconds) * 1e3)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the driver lets a pending record finish.
        self.context.release(|| unsafe { api::cuEventDestroy_v2(self.raw) });
    }
}
