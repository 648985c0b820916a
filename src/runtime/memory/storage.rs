//! Allocating memory of each kind.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytesize::ByteSize;

use super::gpu::Gpu;
use crate::{
    Error, ErrorKind, Result,
    cuda::{Allocation, Event, EventKind, StreamRef},
    program::{ALIGNMENT, Memory},
};

/// Counts one runtime's memory.
#[derive(Default)]
pub(crate) struct Counters {
    pub allocations: AtomicU64,
    pub bytes: AtomicU64,
}

/// Allocates for one runtime. Without a GPU, every kind of memory is host memory.
#[derive(Clone, Default)]
pub(crate) struct Allocator {
    pub gpu: Option<Arc<Gpu>>,
    pub counters: Arc<Counters>,
}

enum Backing {
    /// Not a `Box`, whose every move would invalidate the address that was taken from it.
    Host(#[expect(dead_code, reason = "held to be freed")] Vec<u128>),
    Cuda(#[expect(dead_code, reason = "held to be freed")] Allocation),
    Empty,
}

/// Aligned and padded to [`ALIGNMENT`].
pub(crate) struct Storage {
    pub address: u64,
    /// What it really is: always `Host` on the CPU backend.
    pub memory: Memory,
    pub(super) bytes: u64,
    /// Its place in the order of allocation.
    pub(super) serial: u64,
    /// The first `recorded` of these finish when its last consumers have.
    release_events: Vec<Event>,
    recorded: usize,
    _backing: Backing,
    allocator: Allocator,
}

impl Allocator {
    pub fn allocate(&self, memory: Memory, bytes: u64) -> Result<Storage> {
        let memory = if self.gpu.is_some() { memory } else { Memory::Host };
        let failed = |kind| {
            let place = format!("{memory:?}").to_lowercase();
            Error::new(kind, format!("cannot allocate {} of {place} memory", ByteSize(bytes)))
        };
        let padded = (bytes.checked_next_multiple_of(ALIGNMENT))
            .and_then(|padded| usize::try_from(padded).ok())
            .ok_or_else(|| failed(ErrorKind::OutOfMemory))?;
        let (address, backing) = match &self.gpu {
            _ if padded == 0 => (ALIGNMENT, Backing::Empty),
            Some(gpu) if memory != Memory::Host => {
                let _bound = gpu.context.bind()?;
                let allocate =
                    if memory == Memory::Device { Allocation::device } else { Allocation::pinned };
                let allocation =
                    allocate(&gpu.context, padded).map_err(|e| failed(e.kind()).caused_by(e))?;
                (allocation.address(), Backing::Cuda(allocation))
            }
            _ => {
                // Asking for more alignment than `calloc` gives would touch every page.
                let words = padded / 16 + ALIGNMENT as usize / 16;
                let mut heap = bytemuck::try_zeroed_vec::<u128>(words)
                    .map_err(|()| failed(ErrorKind::OutOfMemory))?;
                ((heap.as_mut_ptr() as u64).next_multiple_of(ALIGNMENT), Backing::Host(heap))
            }
        };
        let bytes = padded as u64;
        self.counters.bytes.fetch_add(bytes, Relaxed);
        let serial = self.counters.allocations.fetch_add(u64::from(padded > 0), Relaxed);
        let (release_events, allocator) = (Vec::new(), self.clone());
        Ok(Storage {
            address,
            memory,
            bytes,
            serial,
            release_events,
            recorded: 0,
            _backing: backing,
            allocator,
        })
    }

    /// Memory that holds `data` when this returns.
    pub fn filled(&self, memory: Memory, data: &[u8]) -> Result<Storage> {
        let storage = self.allocate(memory, data.len() as u64)?;
        match storage.gpu() {
            Some(gpu) if memory == Memory::Device => {
                let _bound = gpu.context.bind()?;
                // SAFETY: both ranges have this length, and outlive the synchronization.
                unsafe { gpu.transfers.upload(storage.address, data.as_ptr() as u64, data.len()) }?;
                gpu.transfers.synchronize()?;
            }
            // SAFETY: new host memory of at least this length.
            _ => unsafe { copy(storage.address, data.as_ptr() as u64, data.len()) },
        }
        Ok(storage)
    }
}

/// # Safety
/// Both are host ranges of `bytes` that do not overlap, and that nothing else writes.
pub(crate) unsafe fn copy(to: u64, from: u64, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) }
}

impl Storage {
    /// The GPU that can reach this memory.
    pub fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.allocator.gpu.as_ref().filter(|_| self.memory != Memory::Host)
    }

    /// Events that must finish before anything writes here.
    pub fn release_events(&self) -> &[Event] {
        &self.release_events[..self.recorded]
    }

    /// Notes that it is in use until what is now queued on `streams` has finished.
    pub(super) fn record_release(
        &mut self,
        gpu: &Gpu,
        streams: impl Iterator<Item = StreamRef>,
    ) -> Result<()> {
        let _bound = gpu.context.bind()?;
        let mut recorded = 0;
        for stream in streams {
            if recorded == self.release_events.len() {
                self.release_events.push(Event::new(&gpu.context, EventKind::Order)?);
            }
            stream.record(&self.release_events[recorded])?;
            recorded += 1;
        }
        self.recorded = recorded;
        Ok(())
    }

    /// Waits on the host for its release events, after which there are none.
    pub(super) fn await_release(&mut self) -> Result<()> {
        if let Some(gpu) = self.gpu()
            && self.recorded > 0
        {
            let _bound = gpu.context.bind()?;
            for event in self.release_events() {
                event.synchronize()?;
            }
        }
        self.recorded = 0;
        Ok(())
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // If this fails, the device has faulted, and runs nothing more.
        let _ = self.await_release();
        self.allocator.counters.bytes.fetch_sub(self.bytes, Relaxed);
    }
}
