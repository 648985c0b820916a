//! Transposes on the host, and launches `transpose.cu`.

use bytemuck::{Pod, Zeroable};

use super::{TRANSPOSE, Transpose};
use crate::{
    BoxError, Result,
    cuda::{Kernel, generated_ptx},
    ops::{
        CpuCall, DeviceCall, Execute,
        numeric::block::{self, CHUNK, Divisor, View, Walk, dense_axes, widest_unit},
    },
};

/// The edge of a tile, as in `transpose.cu`.
const TILE: usize = 64;
/// An axis shorter than this leaves too much of a tile idle.
const WORTH_TILING: usize = 24;
/// Its position in `kernels`, after those that gather.
const TILES: usize = 5;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GatherArgs {
    input: u64,
    output: u64,
    count: u64,
    walk: Walk,
}

/// Rows and columns are the output's: its columns are contiguous there, its rows in the input.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TileArgs {
    input: u64,
    output: u64,
    rows: u64,
    columns: u64,
    input_pitch: u64,
    output_pitch: u64,
    tiles_across: Divisor,
    tiles_down: Divisor,
    input_planes: Walk,
    output_planes: Walk,
}

impl Transpose {
    fn view(&self, input: &[usize]) -> View {
        let axis = |&axis: &usize| dense_axes(input).nth(axis).unwrap_or((1, 0));
        View::new(self.axes.iter().map(axis))
    }
}

impl Execute for Transpose {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        let (dtype, view) = (self.output.dtype, self.view(call.input_shape(0)));
        let (input, size, (columns, step)) = (call.input(0), dtype.size(), view.axis(0));
        // Enough rows to use the whole of each cache line that a task touches.
        let rows = if step > 4 { TILE } else { 0 };
        let chunk = CHUNK.max(rows * columns);
        let work = self.cost.work(TRANSPOSE.name, dtype, view.elements());
        call.pool.for_chunks(work, call.output(0), chunk * size, |task, output| {
            view.gather(size, input, task * chunk, output);
        });
        Ok(())
    }

    fn kernels(&self) -> Vec<Kernel> {
        let (ptx, bits) = (generated_ptx!("transpose"), 8 * self.output.dtype.size());
        let mut kernels = block::kernels_by_unit(ptx, "transpose_gather").to_vec();
        kernels.push(block::kernel(ptx, "transpose_tiles", format!("u{bits}")));
        kernels
    }

    fn launch(&self, call: &mut DeviceCall) -> Result<()> {
        let view = self.view(&call.inputs[0].shape);
        match (1..view.rank()).find(|&axis| view.axis(axis).1 == 1) {
            Some(axis) if view.axis(axis).0.min(view.axis(0).0) >= WORTH_TILING => {
                launch_tiles(call, &view, axis)
            }
            _ => launch_gather(call, &view),
        }
    }
}

fn launch_gather(call: &mut DeviceCall, view: &View) -> Result<()> {
    let (input, output) = (&call.inputs[0], &call.outputs[0]);
    let (size, (row, step)) = (output.dtype.size(), view.axis(0));
    let together = if step == 1 { row * size } else { size };
    let unit = widest_unit([input.address, output.address, together as u64]);
    let args = GatherArgs {
        input: input.address,
        output: output.address,
        count: (output.bytes / unit) as u64,
        walk: Walk::in_runs(view, size, unit / size),
    };
    call.launch(unit.ilog2() as usize, block::covering(output.bytes, 16), &args)
}

/// `row_axis` is the axis of `view` that is contiguous in the input.
fn launch_tiles(call: &mut DeviceCall, view: &View, row_axis: usize) -> Result<()> {
    let (input, output) = (&call.inputs[0], &call.outputs[0]);
    let in_output = |axis| (view.axis(axis).0, (0..axis).map(|it| view.axis(it).0).product());
    let (rows, output_pitch): (usize, usize) = in_output(row_axis);
    let (columns, input_pitch) = view.axis(0);
    let others = (1..view.rank()).rev().filter(|&axis| axis != row_axis);
    let input_planes = View::new(others.clone().map(|axis| view.axis(axis)));
    let (across, down) = (columns.div_ceil(TILE), rows.div_ceil(TILE));
    let args = TileArgs {
        input: input.address,
        output: output.address,
        rows: rows as u64,
        columns: columns as u64,
        input_pitch: input_pitch as u64,
        output_pitch: output_pitch as u64,
        tiles_across: Divisor::new(across),
        tiles_down: Divisor::new(down),
        input_planes: Walk::new(&input_planes, output.dtype.size()),
        output_planes: Walk::new(&View::new(others.map(in_output)), output.dtype.size()),
    };
    call.launch(TILES, block::grid(across * down * input_planes.elements()), &args)
}
