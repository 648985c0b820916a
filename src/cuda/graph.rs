//! CUDA graphs: building one node by node or by capture, and replaying it.

use std::{ptr, sync::Arc};

use cudarc::driver::sys::{self, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL};

use super::{Context, StreamRef, api, context::CaptureMode};
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct GraphNode(sys::CUgraphNode);

pub(crate) struct Graph {
    raw: sys::CUgraph,
    context: Arc<Context>,
}

impl Graph {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { api::cuGraphCreate(&mut raw, 0) }?;
        Ok(Self { raw, context: context.clone() })
    }

    /// Records what `issue` queues on `origin`, and on streams that fork from and rejoin it.
    /// `issue` must not unwind.
    ///
    /// Meanwhile no thread can synchronize the context, in any mode. So this is only for work
    /// that cannot be added node by node.
    pub fn capture(
        context: &Arc<Context>,
        origin: StreamRef,
        issue: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        // In the global mode, another thread's allocation would fail. In the relaxed one, an
        // operator's own would pass, and be missing from each replay.
        let _mode = CaptureMode::set(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        // SAFETY: the stream is alive, and the capture is ended below.
        unsafe { api::cuStreamBeginCapture_v2(origin.0, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) }?;
        let issued = issue();
        let mut raw = ptr::null_mut();
        // SAFETY: the stream is alive, and the pointer is to a local.
        let ended = unsafe { api::cuStreamEndCapture(origin.0, &mut raw) };
        let graph = ended.map(|()| Self { raw, context: context.clone() });
        issued.and(graph)
    }

    /// # Safety
    /// `kernel` describes a valid launch, and `after` are distinct nodes of this graph.
    pub(super) unsafe fn add_kernel(
        &self,
        after: &[GraphNode],
        kernel: &api::KernelNode,
    ) -> Result<GraphNode> {
        let first = if after.is_empty() { ptr::null() } else { after.as_ptr().cast() };
        let (mut node, kernel) = (ptr::null_mut(), ptr::from_ref(kernel).cast());
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        unsafe { api::cuGraphAddKernelNode_v2(&mut node, self.raw, first, after.len(), kernel) }?;
        Ok(GraphNode(node))
    }

    pub fn instantiate(self) -> Result<Replay> {
        let mut raw = ptr::null_mut();
        // SAFETY: the graph is alive, and the pointer is to a local.
        unsafe { api::cuGraphInstantiateWithFlags(&mut raw, self.raw, 0) }?;
        Ok(Replay { raw, context: self.context.clone() })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and what was instantiated from it is a copy.
        self.context.release(|| unsafe { api::cuGraphDestroy(self.raw) });
    }
}

/// An instantiated graph. It keeps no buffer alive.
pub(crate) struct Replay {
    raw: sys::CUgraphExec,
    context: Arc<Context>,
}

// SAFETY: a graph may move between threads; it is not `Sync`, so its uses never overlap.
unsafe impl Send for Replay {}

impl Replay {
    /// # Safety
    /// Every address that the graph uses is as valid as when it was built.
    pub unsafe fn launch(&self, stream: StreamRef) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { api::cuGraphLaunch(self.raw, stream.0) }
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the driver lets launches in flight finish.
        self.context.release(|| unsafe { api::cuGraphExecDestroy(self.raw) });
    }
}
