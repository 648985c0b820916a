//! Compiles a CPU+GPU dataflow graph into an execution plan of CUDA streams, waits and memory,
//! proves the plan safe, and runs it.
//!
//! 1. Load or build a [`Graph`].
//! 2. [Compile](Graph::compile) it into a [`Plan`], now or [ahead of time](build_plan). Only the
//!    checker makes a plan, so holding one is the proof.
//! 3. [List](Plan::listing), compare or draw the plan, or run it with a `Runtime`.
//!
//! ```
//! use streamplan::{CompileOptions, Graph};
//!
//! let graph = Graph::parse(r#"Graph(name: "fork_join", nodes: [
//!     (name: "a", op: "my.op", backend: Gpu, cost_us: 50),
//!     (name: "b", op: "my.op", backend: Gpu, cost_us: 50),
//!     (name: "c", op: "my.op", backend: Gpu, after: ["a", "b"]),
//! ])"#)?;
//! let plan = graph.compile(&CompileOptions::new())?;
//! assert_eq!(plan.streams(), 2);
//! assert_eq!(plan.steps().map(|step| step.waits().len()).sum::<usize>(), 1);
//! # Ok::<(), streamplan::Error>(())
//! ```
//!
//! With default features off, the crate is the compiler alone. The manual is in the `docs` folder.

mod check;
mod compile;
mod error;
mod files;
mod graph;
mod inspect;
mod limits;
#[cfg(feature = "nvrtc")]
mod nvrtc;
// Without the runtime, operators are only asked for shapes and costs.
#[cfg_attr(not(feature = "runtime"), allow(dead_code))]
mod ops;
mod plan;
mod profile;
mod program;
#[cfg_attr(not(feature = "runtime"), allow(dead_code))]
mod source;
mod suggest;
mod tensor;
mod text;
#[cfg_attr(not(feature = "runtime"), allow(dead_code))]
mod user_code;

#[cfg(feature = "runtime")]
mod cuda;
#[cfg(feature = "runtime")]
mod info;
#[cfg(test)]
#[cfg(feature = "runtime")]
mod interleavings;
#[cfg(feature = "cudarc-0_19")]
mod interop;
#[cfg(feature = "runtime")]
mod launcher;
#[cfg(feature = "runtime")]
mod pool;
#[cfg(feature = "runtime")]
mod runtime;
#[cfg(feature = "runtime")]
mod sync;
#[cfg(feature = "runtime")]
mod tune;

/// The crate whose `f16` and `bf16` are the elements of F16 and BF16 tensors.
pub use half;

pub use self::{
    compile::{CompileOptions, Document, build_plan, build_plan_with},
    error::{BoxError, Error, ErrorKind, Result},
    graph::{Graph, GraphBuilder, KernelSpec, LoadOptions, NodeSpec, Shape, Size, UseSpec},
    inspect::{Diff, Listing, Report},
    ops::{BuiltinOperator, Value},
    plan::{Plan, PlanStep, PlanTensor},
    profile::Profile,
    program::{Backend, Memory, Policy},
    tensor::{DType, Device, Dim, Element},
};

#[cfg(feature = "runtime")]
pub use self::{
    info::{GpuInfo, Info},
    pool::{Affinity, Origin, Parallelism, Pool, PoolBuilder, Setting},
    runtime::{
        DeviceBuffer, DeviceOperator, DeviceStep, HostOperator, HostStep, InputBuffer, Inputs,
        Latencies, Latency, Node, Outputs, OwnedTensor, Rehearsal, Runtime, RuntimeBuilder, Scope,
        State, Stats, SubmitError, Submitted, Target, Tensor, Trace, Until, UntilResults, Weights,
    },
    source::{Checkpoint, ImageFolder, LastBatch, Samples, Shard},
    tune::Tuning,
};

#[cfg(feature = "cudarc-0_19")]
pub use self::interop::OnStream;

/// Runs the manual's examples.
#[cfg(all(doctest, feature = "cudarc-0_19"))]
#[doc = include_str!("../docs/tutorial.md")]
#[doc = include_str!("../docs/runtime.md")]
#[doc = include_str!("../docs/state.md")]
#[doc = include_str!("../docs/live.md")]
#[doc = include_str!("../docs/engines.md")]
#[doc = include_str!("../docs/threads.md")]
struct Manual;
