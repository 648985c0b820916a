//! Runs binary arithmetic on the host, and launches `binary.cu`.

use bytemuck::{Pod, Zeroable};

use super::{Binary, Function};
use crate::{
    BoxError, Result,
    cuda::{Kernel, generated_ptx},
    ops::{
        Buffer, CpuCall, DeviceCall, Execute,
        numeric::{
            Scalar,
            block::{
                self, BLOCK, Lane, Reader, Room, View, Walk, maximum, minimum, with_lane, zip,
            },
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

impl Function {
    fn apply<A: Lane>(self, left: &[A], right: &[A], output: &mut [A]) {
        match self {
            Self::Add => zip(left, right, output, A::add),
            Self::Sub => zip(left, right, output, A::sub),
            Self::Mul => zip(left, right, output, A::mul),
            Self::Div => zip(left, right, output, A::div),
            Self::Minimum => zip(left, right, output, minimum),
            Self::Maximum => zip(left, right, output, maximum),
        }
    }
}

impl Binary {
    fn run_in<A: Lane>(&self, call: &CpuCall) {
        let dtype = self.output.dtype;
        let operands = self.operands.map(|input| {
            let view = View::broadcast(call.input_shape(input?), call.output_shape(0));
            Some((block::input_bytes(call, input?), view))
        });
        let scalars = [A::of(self.scalar); BLOCK];
        self.cost.for_blocks(call, self.name, dtype, || {
            let mut readers = operands.each_ref().map(|operand| {
                operand.as_ref().map(|(bytes, view)| Reader::new(*bytes, view, dtype))
            });
            let (mut room, scalars) = (Room::new(), &scalars);
            move |start, output: &mut [u8]| {
                let count = output.len() / dtype.size();
                let [left, right] = readers.each_mut().map(|reader| match reader {
                    Some(reader) => reader.lanes(start, count, output),
                    None => scalars,
                });
                room.write(dtype, output, |lanes| self.function.apply(left, right, lanes));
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
