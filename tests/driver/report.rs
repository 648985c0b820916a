//! What the test driver saw.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub struct Report {
    /// By name, without `_v2`.
    pub calls: BTreeMap<String, u64>,
    pub live: Live,
    pub peak_device_bytes: usize,
    /// PTX instructions that kernels have executed, summed over their threads.
    pub instructions: u64,
    /// The same, summed over warps. A warp whose threads part ways issues both paths.
    pub warp_instructions: u64,
    /// How many threads are inside a call that waits for the device.
    pub waiting_threads: usize,
    /// Each misuse of CUDA, and each fault that was not injected.
    pub violations: Vec<String>,
    /// Of the streams, in order of creation. Lower is more urgent. They change no order here.
    pub stream_priorities: Vec<i32>,
    /// In the order of issue.
    pub log: Vec<Entry>,
}

/// What has been created and not released. Destroying a context excuses nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
pub struct Live {
    pub device_bytes: usize,
    pub pinned_bytes: usize,
    pub streams: usize,
    pub events: usize,
    pub modules: usize,
    /// Executable ones too.
    pub graphs: usize,
    pub cublas_handles: usize,
    pub captures: usize,
    pub context_retains: usize,
}

/// Counts of the calls that show how replay is going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplayCounts {
    pub graph_launches: u64,
    /// Those outside graphs, and those being captured.
    pub kernel_launches: u64,
    pub captures: u64,
    pub instantiations: u64,
    /// Nodes given new parameters, enabled or disabled.
    pub patches: u64,
    /// Of device or pinned memory.
    pub allocations: u64,
}

/// A piece of device work, or a mark. `issued` and `ran` are readings of one counter.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    /// A kernel's or mark's name, or `pageable` for such a copy.
    pub name: String,
    /// Bytes, or a kernel's threads.
    pub size: usize,
    /// In order of creation; `None` for a default stream. A replayed node has that of its capture,
    /// or `None` if it was added by hand.
    pub stream: Option<usize>,
    pub issued: u64,
    /// `None` while it is pending, or if a fault came first.
    pub ran: Option<u64>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Kernel,
    Upload,
    Download,
    Copy,
    Fill,
    Allocate,
    Free,
    HostFunction,
    Mark,
}

impl Report {
    pub(super) fn parse(json: &str) -> Self {
        serde_json::from_str(json).expect("the test driver's report")
    }

    /// What a child with the command `report-to PATH` wrote as it exited.
    pub fn read(path: &Path) -> Self {
        Self::parse(&std::fs::read_to_string(path).expect("the child used the test driver"))
    }

    pub fn calls(&self, call: &str) -> u64 {
        self.calls.get(call).copied().unwrap_or(0)
    }

    /// What has been called since the `earlier` report.
    pub fn replay_counts_since(&self, earlier: &Self) -> ReplayCounts {
        let added =
            |calls: &[&str]| calls.iter().map(|it| self.calls(it) - earlier.calls(it)).sum();
        ReplayCounts {
            graph_launches: added(&["cuGraphLaunch"]),
            kernel_launches: added(&["cuLaunchKernel"]),
            captures: added(&["cuStreamBeginCapture"]),
            instantiations: added(&["cuGraphInstantiateWithFlags"]),
            patches: added(&["cuGraphExecKernelNodeSetParams", "cuGraphNodeSetEnabled"]),
            allocations: added(&["cuMemAlloc", "cuMemAllocAsync", "cuMemHostAlloc"]),
        }
    }

    /// How many calls of cuBLAS have run on the device, replayed ones too.
    pub fn cublas_products(&self) -> usize {
        self.log.iter().filter(|entry| entry.name == "cublas_gemm" && entry.ran.is_some()).count()
    }

    pub fn total_calls(&self) -> u64 {
        self.calls.values().sum()
    }

    /// The entries that have run, in that order.
    pub fn executed(&self) -> Vec<&Entry> {
        let mut executed: Vec<_> = self.log.iter().filter(|entry| entry.ran.is_some()).collect();
        executed.sort_by_key(|entry| entry.ran);
        executed
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.violations.is_empty(), "CUDA was misused:\n{}", self.violations.join("\n"));
        assert_eq!(self.live, Live::default(), "resources were leaked");
    }
}
