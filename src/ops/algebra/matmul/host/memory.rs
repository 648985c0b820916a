//! Reading parts of a product's operands, and writing parts of its result.

use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};

use super::Strided;
use crate::{
    ops::numeric::{block, lane::Lane},
    tensor::DType,
};

/// A matrix in memory, from its first element on.
#[derive(Clone, Copy)]
pub(in crate::ops::algebra) struct Operand<'a> {
    pub bytes: &'a [u8],
    pub layout: Strided,
}

impl<'a> Operand<'a> {
    pub fn skip(self, elements: usize) -> Self {
        Self { bytes: &self.bytes[elements * self.layout.dtype.size()..], ..self }
    }

    pub fn starting_at(self, row: usize, column: usize) -> Self {
        self.skip(self.layout.offset(row, column))
    }

    pub fn transposed(self) -> Self {
        Self { layout: self.layout.transposed(), ..self }
    }

    /// The first `rows` by `columns`, as lanes that are contiguous along each row, and the step
    /// between rows. They are copied to `room` unless they are stored so.
    pub fn rows<'b, A: Lane>(
        self,
        [rows, columns]: [usize; 2],
        room: &'b mut Vec<A>,
    ) -> (&'b [A], usize)
    where
        'a: 'b,
    {
        if self.layout.dtype == A::DTYPE && self.layout.column_step == 1 {
            return (cast_slice(self.bytes), self.layout.row_step);
        }
        room.resize(rows * columns, A::zeroed());
        for (row, lanes) in room.chunks_exact_mut(columns).enumerate() {
            self.starting_at(row, 0).read_row(lanes);
        }
        (room, columns)
    }

    fn read_row<A: Lane>(self, lanes: &mut [A]) {
        fn pick<T: Pod, A>(bytes: &[u8], step: usize, lanes: &mut [A], widen: impl Fn(T) -> A) {
            let elements: &[T] = cast_slice(bytes);
            for (index, lane) in lanes.iter_mut().enumerate() {
                *lane = widen(elements[index * step]);
            }
        }
        let Strided { dtype, column_step: step, .. } = self.layout;
        match dtype {
            _ if step == 1 => {
                let bytes = &self.bytes[..lanes.len() * dtype.size()];
                block::convert(dtype, bytes, A::DTYPE, cast_slice_mut(lanes));
            }
            DType::F16 => pick(self.bytes, step, cast_slice_mut(lanes), f16::to_f32),
            DType::BF16 => pick(self.bytes, step, cast_slice_mut(lanes), bf16::to_f32),
            _ => pick(self.bytes, step, lanes, |element| element),
        }
    }
}

/// A result, of which each thread writes its own parts.
pub(in crate::ops::algebra) struct Output<'a> {
    start: *mut u8,
    bytes: usize,
    dtype: DType,
    borrowed: PhantomData<&'a mut [u8]>,
}

// SAFETY: the callers of `write` promise that no two threads write one element.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub fn new(memory: &'a mut [u8], dtype: DType) -> Self {
        Self { bytes: memory.len(), start: memory.as_mut_ptr(), dtype, borrowed: PhantomData }
    }

    /// Of the element `first`, which is the first of at least `count`.
    pub fn address_of<T>(&self, first: usize, count: usize) -> *mut T {
        let start = self.start.cast::<T>();
        assert!(start.is_aligned() && (first + count) * size_of::<T>() <= self.bytes);
        start.wrapping_add(first)
    }

    /// Writes at least one lane, to the elements `first`, `first + step` and so on.
    ///
    /// # Safety
    /// No other thread writes these elements.
    pub unsafe fn write<A: Lane>(&self, first: usize, step: usize, lanes: &[A]) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype {
                DType::F16 => self.write_as(first, step, cast_slice(lanes), f16::from_f32),
                DType::BF16 => self.write_as(first, step, cast_slice(lanes), bf16::from_f32),
                _ => self.write_as(first, step, lanes, |lane| lane),
            }
        }
    }

    /// # Safety
    /// As for `write`.
    unsafe fn write_as<A: Copy, T>(
        &self,
        first: usize,
        step: usize,
        lanes: &[A],
        narrow: impl Fn(A) -> T,
    ) {
        let start = self.address_of::<T>(first, (lanes.len() - 1) * step + 1);
        let write_all = |step: usize| {
            for (index, &lane) in lanes.iter().enumerate() {
                // SAFETY: `address_of` has checked the bounds, and the caller's promise.
                unsafe { start.add(index * step).write(narrow(lane)) };
            }
        };
        // With a constant step, the loop is vectorized.
        if step == 1 { write_all(1) } else { write_all(step) }
    }
}
