//! Memory of each kind, and the shelves that recycle it for inputs and outputs.

use std::{
    cmp::Reverse,
    mem::ManuallyDrop,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytesize::ByteSize;
use parking_lot::Mutex;

use super::gpu::Gpu;
use crate::{
    Error, ErrorKind, Result,
    cuda::{Allocation, Event, EventKind, KeepAlive, StreamRef},
    program::{ALIGNMENT, Memory},
};

/// Counts one runtime's memory.
#[derive(Default)]
pub(super) struct Ledger {
    pub allocations: AtomicU64,
    pub bytes: AtomicU64,
}

/// Allocates for one runtime. Without a GPU, every kind of memory is host memory.
#[derive(Clone, Default)]
pub(super) struct Allocator {
    pub gpu: Option<Arc<Gpu>>,
    pub ledger: Arc<Ledger>,
}

enum Backing {
    /// Not a `Box`, whose every move would invalidate the address that was taken from it.
    Host(#[expect(dead_code, reason = "held to be freed")] Vec<u128>),
    Cuda(#[expect(dead_code, reason = "held to be freed")] Allocation),
    Empty,
}

/// Aligned and padded to [`ALIGNMENT`].
pub(super) struct Storage {
    pub address: u64,
    /// What it really is: always `Host` on the CPU backend.
    pub memory: Memory,
    bytes: u64,
    /// Its place in the order of allocation.
    serial: u64,
    /// The first `armed` of these finish when its last consumers have.
    gates: Vec<Event>,
    armed: usize,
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
        self.ledger.bytes.fetch_add(bytes, Relaxed);
        let serial = self.ledger.allocations.fetch_add(u64::from(padded > 0), Relaxed);
        let (gates, allocator) = (Vec::new(), self.clone());
        Ok(Storage {
            address,
            memory,
            bytes,
            serial,
            gates,
            armed: 0,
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
pub(super) unsafe fn copy(to: u64, from: u64, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) }
}

impl Storage {
    /// The GPU that can reach this memory.
    pub fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.allocator.gpu.as_ref().filter(|_| self.memory != Memory::Host)
    }

    /// Events that must finish before anything writes here.
    pub fn gates(&self) -> &[Event] {
        &self.gates[..self.armed]
    }

    fn arm_gates(&mut self, gpu: &Gpu, users: &[User]) -> Result<()> {
        let _bound = gpu.context.bind()?;
        while self.gates.len() < users.len() {
            self.gates.push(Event::new(&gpu.context, EventKind::Order)?);
        }
        users.iter().zip(&self.gates).try_for_each(|(user, gate)| user.stream.record(gate))?;
        self.armed = users.len();
        Ok(())
    }

    fn await_gates(&self) -> Result<()> {
        let Some(gpu) = self.gpu().filter(|_| self.armed > 0) else { return Ok(()) };
        let _bound = gpu.context.bind()?;
        self.gates().iter().try_for_each(Event::synchronize)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // If this fails, the device has faulted, and runs nothing more.
        let _ = self.await_gates();
        self.allocator.ledger.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// A stream of the caller's that may have work queued on a block.
#[derive(Clone)]
pub(crate) struct User {
    pub stream: StreamRef,
    pub _owner: KeepAlive,
}

/// The memory of a tensor that the caller can hold.
pub(super) struct Block {
    storage: ManuallyDrop<Storage>,
    users: Mutex<Vec<User>>,
    shelf: Weak<Shelf>,
}

impl Block {
    pub fn new(storage: Storage) -> Arc<Self> {
        Self::shelved(storage, Weak::new())
    }

    fn shelved(storage: Storage, shelf: Weak<Shelf>) -> Arc<Self> {
        Arc::new(Self { storage: ManuallyDrop::new(storage), users: Mutex::default(), shelf })
    }

    pub fn add_user(&self, user: &User) {
        let mut users = self.users.lock();
        if self.gpu().is_some() && users.iter().all(|known| known.stream != user.stream) {
            users.push(user.clone());
        }
    }

    pub fn users(&self) -> Vec<User> {
        self.users.lock().clone()
    }

    /// Waits on the host until the block's contents are final.
    pub fn settle(&self) -> Result<()> {
        let (Some(gpu), users) = (self.gpu(), self.users()) else { return Ok(()) };
        users.iter().try_for_each(|user| {
            let _bound = gpu.context.bind()?;
            user.stream.synchronize()
        })
    }
}

impl std::ops::Deref for Block {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        &self.storage
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: never used again.
        let mut storage = unsafe { ManuallyDrop::take(&mut self.storage) };
        let users = std::mem::take(self.users.get_mut());
        if let Some(gpu) = storage.gpu().filter(|_| !users.is_empty()).cloned()
            && storage.arm_gates(&gpu, &users).is_err()
        {
            // Without gates it cannot be reused, and is freed once nothing can be using it.
            let _bound = gpu.context.bind_insistently();
            let _ = gpu.context.synchronize();
            return;
        }
        if let Some(shelf) = self.shelf.upgrade() {
            shelf.put(storage);
        }
    }
}

/// Spare memory for one input or output.
pub(super) struct Shelf {
    memory: Memory,
    bytes: u64,
    spare: Mutex<Vec<Storage>>,
}

impl Shelf {
    pub fn new(memory: Memory, bytes: u64) -> Arc<Self> {
        Arc::new(Self { memory, bytes, spare: Mutex::default() })
    }

    /// Device work that writes the block must first wait for its [`Storage::gates`].
    pub fn take(self: &Arc<Self>, allocator: &Allocator) -> Result<Arc<Block>> {
        let spare = self.spare.lock().pop();
        let mut storage = spare.map_or_else(|| allocator.allocate(self.memory, self.bytes), Ok)?;
        if storage.memory != Memory::Device {
            storage.await_gates()?;
            storage.armed = 0;
        }
        Ok(Block::shelved(storage, Arc::downgrade(self)))
    }

    // The oldest goes out first, so that addresses recur and CUDA graphs stay usable.
    fn put(&self, storage: Storage) {
        let mut spare = self.spare.lock();
        let place = spare.partition_point(|other| Reverse(other.serial) < Reverse(storage.serial));
        spare.insert(place, storage);
    }

    pub fn spare_bytes(&self) -> u64 {
        self.spare.lock().iter().map(|storage| storage.bytes).sum()
    }

    pub fn clear(&self) {
        let spare = std::mem::take(&mut *self.spare.lock());
        drop(spare);
    }
}
