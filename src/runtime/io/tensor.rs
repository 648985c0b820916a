//! Tensors that belong to a scope.

use std::{
    ffi::c_void,
    fmt,
    ops::{Bound, RangeBounds},
    path::Path,
    sync::{Arc, Weak},
};

use super::{
    ports::{fits, stands_for},
    scope::Scope,
    store::{Entry, Store},
};
use crate::{
    DType, Element, PlanTensor, Result,
    cuda::StreamRef,
    limits,
    program::Memory,
    runtime::{
        memory::{Allocator, Block, Consumer, Contents, Region, dense_bytes},
        messages::bad_input,
    },
    tensor::{TensorType, npy},
};

/// An immutable tensor in host or device memory, which lives as long as its [`Scope`].
pub struct Tensor<'scope> {
    store: &'scope Store,
    /// `None` if it is only lent, and the lender keeps the block alive for `'scope`.
    entry: Option<Entry>,
    block: Weak<Block>,
    address: u64,
    dtype: DType,
    shape: Vec<usize>,
}

impl<'scope> Tensor<'scope> {
    pub(crate) fn owned(store: &'scope Store, region: Region) -> Self {
        let Region { block, address, dtype, shape } = region;
        let weak = Arc::downgrade(&block);
        Self { store, entry: Some(store.attach(block)), block: weak, address, dtype, shape }
    }

    pub(crate) fn lent(store: &'scope Store, region: &'scope Region) -> Self {
        let Region { ref block, address, dtype, ref shape } = *region;
        Self {
            store,
            entry: None,
            block: Arc::downgrade(block),
            address,
            dtype,
            shape: shape.clone(),
        }
    }

    pub(crate) fn block(&self) -> Arc<Block> {
        self.block.upgrade().expect("a tensor's owner outlives it")
    }

    pub(crate) fn region(&self) -> Region {
        let (address, dtype, shape) = (self.address, self.dtype, self.shape.clone());
        Region { block: self.block(), address, dtype, shape }
    }

    pub(crate) fn is_owned_by(&self, store: &Store) -> bool {
        self.entry.is_some() && std::ptr::eq(self.store, store)
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Its dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn contents(&self) -> Contents<'_> {
        // SAFETY: its owner, or the lender, keeps the block alive for as long as `self` lives.
        unsafe { Contents::new(self.block(), self.address, self.dtype, &self.shape) }
    }

    /// Its `CUdeviceptr`, if it is on a GPU. Call [`Self::use_on_raw`] for a stream that reads it.
    pub fn device_address(&self) -> Option<u64> {
        (self.block().memory == Memory::Device).then_some(self.address)
    }

    /// Notes that work on `stream` reads this tensor. When the tensor is freed, its memory is
    /// reused only after all that is then queued there.
    ///
    /// # Safety
    /// `stream` is a `CUstream` of the runtime's context, other than the per-thread default
    /// stream, and outlives the tensor's memory.
    pub unsafe fn use_on_raw(&self, stream: *mut c_void) {
        // SAFETY: the caller's promise.
        let stream = unsafe { StreamRef::from_raw(stream) };
        self.add_consumer(&Consumer { stream, _owner: None });
    }

    /// The context of the GPU that can reach its memory.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn context_raw(&self) -> Option<*mut c_void> {
        self.block().gpu().map(|gpu| gpu.context.raw())
    }

    pub(crate) fn add_consumer(&self, consumer: &Consumer) {
        self.block().add_consumer(consumer);
    }

    /// Its elements in place. Fails for a tensor on a GPU, or of another type.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.contents().as_slice()
    }

    /// A copy of its elements, from wherever it is. Fails for a tensor of another type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.contents().to_vec()
    }

    /// Writes a `.npy` file atomically. BF16, which NumPy lacks, is widened to F32.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.contents().save_npy(path.as_ref())
    }

    /// Rows along the first dimension, without a copy, owned by this tensor's scope.
    pub fn slice(&self, rows: impl RangeBounds<usize>) -> Result<Tensor<'scope>> {
        Ok(Tensor::owned(self.store, self.rows(rows)?))
    }

    /// As [`Self::slice`], but created in `scope`. It may outlive this tensor.
    pub fn slice_in<'target>(
        &self,
        scope: &'target Scope<'_>,
        rows: impl RangeBounds<usize>,
    ) -> Result<Tensor<'target>> {
        Ok(Tensor::owned(&scope.store, self.rows(rows)?))
    }

    /// One row, without the first dimension and without a copy, owned by this tensor's scope.
    pub fn index(&self, row: usize) -> Result<Tensor<'scope>> {
        Ok(Tensor::owned(self.store, self.row(row)?))
    }

    /// As [`Self::index`], but created in `scope`. It may outlive this tensor.
    pub fn index_in<'target>(
        &self,
        scope: &'target Scope<'_>,
        row: usize,
    ) -> Result<Tensor<'target>> {
        Ok(Tensor::owned(&scope.store, self.row(row)?))
    }

    fn row(&self, row: usize) -> Result<Region> {
        let mut region = self.rows(row..=row)?;
        region.shape.remove(0);
        Ok(region)
    }

    fn rows(&self, rows: impl RangeBounds<usize>) -> Result<Region> {
        let (&count, row) =
            self.shape.split_first().ok_or_else(|| bad_input("a scalar has no rows"))?;
        let start = match rows.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match rows.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => count,
        };
        if start > end || end > count {
            return Err(bad_input(format!("rows {start}..{end} are not within 0..{count}")));
        }
        let mut region = self.region();
        region.address += (start * dense_bytes(self.dtype, row).unwrap_or(0)) as u64;
        region.shape[0] = end - start;
        Ok(region)
    }

    /// Lends it to `scope`, which then owns the slices taken from the loan. The tensor itself
    /// stays with its owner, whatever becomes of the loan.
    pub fn lend<'loan>(&'loan self, scope: &'loan Scope<'_>) -> Tensor<'loan> {
        let (block, shape) = (self.block.clone(), self.shape.clone());
        Tensor { store: &scope.store, entry: None, block, shape, ..*self }
    }

    /// Makes `scope` its owner, without a copy. Moving a loan takes nothing from the lender.
    pub fn move_to<'target>(self, scope: &'target Scope<'_>) -> Tensor<'target> {
        let owned = self.entry.and_then(|entry| self.store.detach(entry));
        let block = owned.or_else(|| self.block.upgrade());
        let entry = block.map(|block| scope.store.attach(block));
        let Self { block, address, dtype, shape, .. } = self;
        Tensor { store: &scope.store, entry, block, address, dtype, shape }
    }

    /// Frees it before its scope closes. For a loan, ends the loan.
    pub fn free(self) {
        drop(self.entry.and_then(|entry| self.store.detach(entry)));
    }
}

impl Scope<'_> {
    /// A host tensor with a copy of `data`, in row-major order.
    pub fn tensor<T: Element>(&self, shape: &[usize], data: &[T]) -> Result<Tensor<'_>> {
        let region = Region::copied(T::DTYPE, shape, bytemuck::cast_slice(data))?;
        Ok(Tensor::owned(&self.store, region))
    }

    /// A host tensor from a `.npy` file.
    pub fn load_npy(&self, path: impl AsRef<Path>) -> Result<Tensor<'_>> {
        self.read_npy(npy::Reader::open(path.as_ref(), limits::TENSOR_BYTES)?)
    }

    /// As [`Self::load_npy`], but a file that does not fit this `input` of a plan is refused by its
    /// header, before its data is read.
    pub fn load_npy_for(
        &self,
        input: PlanTensor<'_>,
        path: impl AsRef<Path>,
    ) -> Result<Tensor<'_>> {
        let file = npy::Reader::open(path.as_ref(), limits::TENSOR_BYTES)?;
        if !stands_for(file.dtype, input.dtype()) || !fits(&file.shape, input.shape()) {
            let wanted = TensorType::new(input.dtype(), input.shape().to_vec());
            let bounds = input.shape().iter().filter_map(|dim| Some((dim.name()?, dim.max())));
            let bounds: String =
                bounds.map(|(name, max)| format!("; `{name}` has a bound of {max}")).collect();
            return Err(bad_input(format!(
                "input `{}`: the plan takes {wanted}, not {}{:?} as in {}{bounds}",
                input.name(),
                file.dtype,
                file.shape,
                path.as_ref().display()
            )));
        }
        self.read_npy(file)
    }

    fn read_npy(&self, file: npy::Reader) -> Result<Tensor<'_>> {
        let storage = Allocator::default().allocate(Memory::Host, file.bytes as u64)?;
        let (dtype, shape) = (file.dtype, file.shape.clone());
        // SAFETY: new, zeroed host memory of this length, which nothing else knows yet.
        let data =
            unsafe { std::slice::from_raw_parts_mut(storage.address as *mut u8, file.bytes) };
        file.read_into(data)?;
        Ok(Tensor::owned(&self.store, Region::whole(Block::new(storage), dtype, shape)))
    }

    /// Whether closing this scope frees `tensor`. A tensor that is only lent to it is not its own.
    pub fn owns(&self, tensor: &Tensor<'_>) -> bool {
        tensor.is_owned_by(&self.store)
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.contents().fmt(f)
    }
}
