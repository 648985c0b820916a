//! Binds kernels of your own, launched with cudarc, to a `Mixed` node and a `Gpu` node.
//! The plan gives each its stream, buffers and scratch memory. Needs a GPU.

use std::sync::Arc;

use cudarc::{
    driver::{CudaContext, CudaModule, CudaStream, LaunchConfig, PushKernelArg, result},
    nvrtc::Ptx,
};
use streamplan::{
    BoxError, CompileOptions, DeviceOperator, DeviceStep, Graph, Inputs, Node, Runtime, Target,
};

const GRAPH: &str = r#"Graph(
    name: "shares",
    inputs: [(name: "counts", dtype: U8, shape: [4])],
    nodes: [
        (name: "widen", op: "my.widen", backend: Mixed, inputs: ["counts"], scratch_bytes: 4,
         outputs: [(name: "values", dtype: F32, shape: [4])]),
        (name: "share", op: "my.share", backend: Gpu, inputs: ["values"], scratch_bytes: 4,
         outputs: [(name: "shares", dtype: F32, shape: [4])]),
    ],
    outputs: ["shares"],
)"#;

/// What an operator needs in order to launch. Its node keeps one stream for good, so a library
/// gets it here, once: `CudaBlas::new(stream.clone())`. Give cuBLAS the node's scratch as its
/// workspace (`cublasSetWorkspace`), so that it allocates nothing while it is captured.
struct Kernels {
    stream: Arc<CudaStream>,
    module: Arc<CudaModule>,
}

impl Kernels {
    fn new(node: &Node) -> Result<Self, BoxError> {
        // The primary context, which `Target::Cuda(0)` uses too.
        let context = CudaContext::new(0)?;
        let module = context.load_module(Ptx::from_src(include_str!("kernels.ptx")))?;
        // SAFETY: the context is the runtime's, and only the operator keeps the stream.
        Ok(Self { stream: unsafe { node.cudarc_stream(&context) }?, module })
    }

    /// Passes addresses, not `CudaSlice`s: cudarc tracks those by events, which spoil a capture.
    ///
    /// # Safety
    /// The kernel takes these buffers and the count, and stays within them.
    unsafe fn launch(&self, name: &str, buffers: &[u64], count: u32) -> Result<(), BoxError> {
        let function = self.module.load_function(name)?;
        let mut launch = self.stream.launch_builder(&function);
        for address in buffers {
            launch.arg(address);
        }
        // SAFETY: the caller's promise.
        unsafe { launch.arg(&count).launch(LaunchConfig::for_num_elems(count)) }?;
        Ok(())
    }
}

/// Host bytes to device floats. Uploading the bytes moves a quarter as much as the floats would.
struct Widen(Kernels);

impl DeviceOperator for Widen {
    fn launch(&mut self, step: &DeviceStep) -> Result<(), BoxError> {
        let bytes = step.host_input::<u8>(0)?;
        let (staged, values) = (step.scratch()?.address(), step.output(0)?.address());
        // SAFETY: the input is pinned and outlives the copy, and the scratch is as large.
        unsafe {
            result::memcpy_htod_async(staged, bytes, self.0.stream.cu_stream())?;
            self.0.launch("widen_bytes", &[staged, values], bytes.len().try_into()?)
        }
    }
}

/// Each value's share of the total, which is added up in the scratch.
struct Share(Kernels);

impl DeviceOperator for Share {
    fn launch(&mut self, step: &DeviceStep) -> Result<(), BoxError> {
        let (values, count) = (step.input(0)?.address(), step.input(0)?.elements().try_into()?);
        let (total, shares) = (step.scratch()?.address(), step.output(0)?.address());
        // SAFETY: the scratch holds one float, and the input and the output `count` each.
        unsafe {
            result::memset_d8_async(total, 0, size_of::<f32>(), self.0.stream.cu_stream())?;
            self.0.launch("add_up", &[values, total], count)?;
            self.0.launch("divide", &[values, total, shares], count)
        }
    }

    /// The work depends on the buffers alone, so a CUDA graph may replay it with its neighbours.
    fn replayable(&self) -> bool {
        true
    }
}

fn main() -> Result<(), BoxError> {
    let plan = Graph::parse(GRAPH)?.compile(&CompileOptions::new())?;
    let builder = Runtime::builder(&plan).target(Target::Cuda(0));
    // SAFETY: both operators keep to their step's stream and buffers.
    let mut runtime = unsafe {
        builder
            .device_operator("my.widen", |node| Kernels::new(node).map(Widen))
            .device_operator("my.share", |node| Kernels::new(node).map(Share))
    }
    .build()?;

    let inputs = (1..=10u8).map(|n| Inputs::new().host("counts", &[4], &[n, n, 2 * n, 4 * n]));
    for outputs in runtime.pipeline(inputs) {
        assert_eq!(outputs?.get("shares")?.to_vec::<f32>()?, [0.125, 0.125, 0.25, 0.5]);
    }
    println!("ten iterations gave the right shares on {}", runtime.describe_target());
    Ok(())
}
