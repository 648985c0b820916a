//! Joins on the host, and launches `concat.cu`. Each input is rows of bytes, which go side by side.

use bytemuck::{Pod, Zeroable};

use super::{CONCAT, Concat};
use crate::{
    BoxError, Result,
    cuda::{Kernel, generated_ptx},
    ops::{
        CpuCall, DeviceCall, Execute,
        numeric::block::{self, Divisor, View, Walk, widest_unit},
    },
};

/// Bytes in a task.
const CHUNK: usize = 1 << 16;

/// As in `concat.cu`, which explains the structs too.
const MAX_INPUTS: usize = 16;

// Where each kind starts in `kernels`.
const COLUMNS: usize = 0;
const SCATTER: usize = 5;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Input {
    address: u64,
    width: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ColumnsArgs {
    output: u64,
    pitch: Divisor,
    rows: u64,
    row_gap: u64,
    inputs: [Input; MAX_INPUTS],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ScatterArgs {
    input: u64,
    output: u64,
    count: u64,
    walk: Walk,
}

impl Concat {
    fn row_bytes(&self, shape: &[usize]) -> usize {
        shape[self.axis..].iter().product::<usize>() * self.output.dtype.size()
    }

    fn rows(&self, shape: &[usize]) -> usize {
        shape[..self.axis].iter().product()
    }

    fn launch_columns(&self, call: &mut DeviceCall, unit: usize) -> Result<()> {
        let output = &call.outputs[0];
        let (rows, pitch) = (self.rows(&output.shape), self.row_bytes(&output.shape) / unit);
        let row_gap = rows.div_ceil(16 / unit);
        let mut args = ColumnsArgs {
            output: output.address,
            pitch: Divisor::new(pitch),
            rows: rows as u64,
            row_gap: row_gap as u64,
            inputs: Zeroable::zeroed(),
        };
        for (slot, input) in args.inputs.iter_mut().zip(call.inputs) {
            let width = (self.row_bytes(&input.shape) / unit) as u64;
            *slot = Input { address: input.address, width };
        }
        call.launch(COLUMNS + unit.ilog2() as usize, block::covering(row_gap * pitch, 1), &args)
    }

    fn launch_each_input(&self, call: &mut DeviceCall) -> Result<()> {
        let (mut output, shape) = (call.outputs[0].address, &call.outputs[0].shape);
        let (rows, pitch) = (self.rows(shape), self.row_bytes(shape));
        for input in call.inputs {
            let width = self.row_bytes(&input.shape);
            let unit = widest_unit([input.address, output, width as u64, pitch as u64]);
            let view = View::new([(rows, pitch / unit), (width / unit, 1)].into_iter());
            let (count, walk) = (view.elements() as u64, Walk::new(&view, unit));
            let args = ScatterArgs { input: input.address, output, count, walk };
            call.launch(SCATTER + unit.ilog2() as usize, block::covering(input.bytes, 16), &args)?;
            output += width as u64;
        }
        Ok(())
    }
}

/// Rows are often a pixel's few channels, for which a call to `memcpy` costs more than the copy.
#[inline(always)]
fn copy(from: &[u8], to: &mut [u8]) {
    let mut both_ends = |size: usize| {
        let last = from.len() - size;
        to[..size].copy_from_slice(&from[..size]);
        to[last..][..size].copy_from_slice(&from[last..][..size]);
    };
    match from.len() {
        1 => both_ends(1),
        2..4 => both_ends(2),
        4..8 => both_ends(4),
        8..=16 => both_ends(8),
        _ => to.copy_from_slice(from),
    }
}

impl Execute for Concat {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        let pieces: Vec<(&[u8], usize)> = (0..self.inputs)
            .map(|position| (call.input(position), self.row_bytes(call.input_shape(position))))
            .collect();
        let (output, pitch) = (call.output::<u8>(0), self.row_bytes(call.output_shape(0)));
        let dtype = self.output.dtype;
        let work = self.cost.work(CONCAT.name, dtype, output.len() / dtype.size());
        call.pool.for_chunks(work, output, CHUNK, |task, mut rest| {
            let (mut row, mut skip) = (task * CHUNK / pitch, task * CHUNK % pitch);
            while !rest.is_empty() {
                for &(input, width) in &pieces {
                    let from = skip.min(width);
                    let (part, after) = rest.split_at_mut(rest.len().min(width - from));
                    copy(&input[row * width + from..][..part.len()], part);
                    (skip, rest) = (skip - from, after);
                }
                row += 1;
            }
        });
        Ok(())
    }

    fn kernels(&self) -> Vec<Kernel> {
        let ptx = generated_ptx!("concat");
        ["concat_columns", "concat_scatter"].map(|stem| block::kernels_by_unit(ptx, stem)).concat()
    }

    fn launch(&self, call: &mut DeviceCall) -> Result<()> {
        let buffers = call.inputs.iter().chain(call.outputs);
        let unit =
            widest_unit(buffers.flat_map(|it| [it.address, self.row_bytes(&it.shape) as u64]));
        // A thread that keeps to one column needs enough rows to fill its 16 bytes.
        let has_rows = unit == 16 || self.rows(&call.outputs[0].shape) * unit >= 64;
        if has_rows && call.inputs.len() <= MAX_INPUTS {
            self.launch_columns(call, unit)
        } else {
            self.launch_each_input(call)
        }
    }
}
