//! Runs binary arithmetic on the host, and launches `binary.cu`.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::{Binary, FUNCTIONS};
use crate::{
    BoxError, Result,
    cuda::{Kernel, generated_ptx},
    ops::{
        Buffer, CpuCall, DeviceCall, Execute,
        numeric::{
            Scalar,
            block::{self, BLOCK, Reader, Room, View, Walk},
            lane::{Lane, with_lane},
        },
    },
};

/// `binary.cu` explains these.
#[derive(Clone, Copy)]
enum Access {
    Scalar,
    Whole,
    Repeated,
    Scattered,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Operand {
    address: u64,
    access: u64,
    walk: Walk,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BinaryArgs {
    output: u64,
    count: u64,
    function: u64,
    scalar: Scalar,
    operands: [Operand; 2],
}

impl Operand {
    fn scalar() -> Self {
        Self { access: Access::Scalar as u64, ..Self::zeroed() }
    }

    fn tensor(input: &Buffer, output: &Buffer) -> Self {
        let (view, size) = (View::broadcast(&input.shape, &output.shape), input.dtype.size());
        let ((row, step), piece) = (view.axis(0), 16 / size);
        let (access, walk) = if view.rank() == 1 || row.is_multiple_of(piece) {
            let access = if step == 0 { Access::Repeated } else { Access::Whole };
            (access, Walk::in_runs(&view, size, piece))
        } else {
            (Access::Scattered, Walk::new(&view, size))
        };
        Self { address: input.address, access: access as u64, walk }
    }
}

impl Binary {
    fn run_in<A: Lane>(&self, call: &CpuCall) {
        let (function, dtype) = (&FUNCTIONS[self.function], self.output.dtype);
        let operands = self.operands.map(|input| {
            let view = View::broadcast(call.input_shape(input?), call.output_shape(0));
            Some((block::input_bytes(call, input?), view))
        });
        let scalars = [A::of(self.scalar); BLOCK];
        self.cost.for_blocks(call, function.name, dtype, || {
            let mut readers = operands.each_ref().map(|operand| {
                operand.as_ref().map(|(bytes, view)| Reader::new(*bytes, view, dtype))
            });
            let (mut room, scalars) = (Room::new(), &scalars);
            move |start, output: &mut [u8]| {
                let count = output.len() / dtype.size();
                let operands = readers.each_mut().map(|reader| match reader {
                    Some(reader) => cast_slice(reader.lanes::<A>(start, count, output)),
                    None => cast_slice(scalars),
                });
                room.write::<A>(dtype, output, |lanes| {
                    (function.host)(A::DTYPE, operands, cast_slice_mut(lanes));
                });
            }
        });
    }
}

impl Execute for Binary {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        with_lane!(self.output.dtype, A => self.run_in::<A>(call));
        Ok(())
    }

    fn kernels(&self) -> Vec<Kernel> {
        vec![block::typed_kernel(generated_ptx!("binary"), "binary", self.output.dtype)]
    }

    fn launch(&self, call: &mut DeviceCall) -> Result<()> {
        let output = &call.outputs[0];
        let args = BinaryArgs {
            output: output.address,
            count: output.elements() as u64,
            function: self.function as u64,
            scalar: self.scalar,
            operands: self.operands.map(|input| match input {
                Some(position) => Operand::tensor(&call.inputs[position], output),
                None => Operand::scalar(),
            }),
        };
        call.launch(0, block::covering(output.bytes, 16), &args)
    }
}
