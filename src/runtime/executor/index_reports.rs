//! Where a slot's kernels report an index that is out of range.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::{
    Result,
    ops::BadIndex,
    program::{Memory, Program, StepId},
    runtime::memory::{Allocator, Storage},
};

/// `BadIndex` in `bad_index.cuh`: whether it is reported, the index and the limit.
type Report = [AtomicI64; 3];

pub(crate) struct IndexReports {
    /// The device steps that check indices, in order. Each has a report.
    steps: Vec<StepId>,
    reports: Storage,
}

impl IndexReports {
    pub fn new(program: &Program, allocator: &Allocator) -> Result<Self> {
        let mut steps = Vec::new();
        for (index, step) in program.steps.iter().enumerate() {
            let on_device = allocator.gpu.is_some() && step.stream.is_some();
            if on_device && step.builtin().is_some_and(|op| op.checks_indices()) {
                steps.push(StepId::new(index));
            }
        }
        let bytes = steps.len() * size_of::<Report>();
        Ok(Self { steps, reports: allocator.allocate(Memory::Pinned, bytes as u64)? })
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The address of a step's report, or 0 if it has none.
    pub fn address(&self, step: StepId) -> u64 {
        let Ok(position) = self.steps.binary_search(&step) else { return 0 };
        self.reports.address + (position * size_of::<Report>()) as u64
    }

    fn all(&self) -> &[Report] {
        // SAFETY: aligned host memory of this length, which `self` owns.
        unsafe { std::slice::from_raw_parts(self.reports.address as _, self.steps.len()) }
    }

    /// Whether any step has reported so far. Kernels may still be running.
    pub fn any(&self) -> bool {
        self.all().iter().any(|[is_reported, ..]| is_reported.load(Relaxed) != 0)
    }

    pub fn first(&self) -> Option<(StepId, BadIndex)> {
        let mut reports = self.steps.iter().zip(self.all());
        let (&step, [_, index, limit]) = reports.find(|(_, it)| it[0].load(Relaxed) != 0)?;
        Some((step, BadIndex { index: index.load(Relaxed), limit: limit.load(Relaxed) }))
    }

    /// Clears the reports of a finished iteration, and returns the first.
    pub fn take(&self) -> Option<(StepId, BadIndex)> {
        let first = self.first()?;
        for [is_reported, ..] in self.all() {
            is_reported.store(0, Relaxed);
        }
        Some(first)
    }
}
