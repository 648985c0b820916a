//! Runs functions of one element on the host, and launches `unary.cu`.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::{Function, Unary};
use crate::{
    BoxError, Result,
    cuda::{Kernel, generated_ptx},
    ops::{
        CpuCall, DeviceCall, Execute,
        numeric::{
            Scalar,
            block::{self, Lane, Reader, Room, View, map, math, maximum, minimum, with_lane},
        },
    },
    tensor::DType,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct UnaryArgs {
    input: u64,
    output: u64,
    count: u64,
    function: u64,
    bounds: [Scalar; 2],
}

impl Unary {
    fn apply<A: Lane>(&self, input: &[A], output: &mut [A]) {
        macro_rules! on_floats {
            ($float:ty, $exp:path, $log:path, $tanh:path) => {{
                let (input, output) = (cast_slice::<A, $float>(input), cast_slice_mut(output));
                match self.function {
                    Function::Floor => map(input, output, <$float>::floor),
                    Function::Ceil => map(input, output, <$float>::ceil),
                    Function::Round => map(input, output, <$float>::round_ties_even),
                    Function::Sqrt => map(input, output, <$float>::sqrt),
                    Function::Exp => map(input, output, $exp),
                    Function::Log => map(input, output, $log),
                    Function::Tanh => map(input, output, $tanh),
                    _ => map(input, output, sigmoid($exp)),
                }
            }};
        }
        let [low, high] = self.bounds.map(A::of);
        match self.function {
            Function::Neg => map(input, output, A::neg),
            Function::Abs => map(input, output, A::abs),
            Function::Relu | Function::Clamp => {
                map(input, output, move |x| minimum(maximum(x, low), high));
            }
            _ if A::DTYPE == DType::F32 => on_floats!(f32, math::exp, math::log, math::tanh),
            _ => on_floats!(f64, f64::exp, f64::ln, f64::tanh),
        }
    }

    fn run_in<A: Lane>(&self, call: &CpuCall) {
        let dtype = self.tensor.dtype;
        let view = View::dense(call.input_shape(0).iter().product());
        let bytes = block::input_bytes(call, 0);
        self.cost.for_blocks(call, self.name, dtype, || {
            let (mut reader, mut room) = (Reader::new(bytes, &view, dtype), Room::new());
            move |start, output: &mut [u8]| {
                let input = reader.lanes::<A>(start, output.len() / dtype.size(), output);
                room.write(dtype, output, |lanes| self.apply(input, lanes));
            }
        });
    }
}

fn sigmoid<A: Lane + From<u8>>(exp: impl Fn(A) -> A) -> impl Fn(A) -> A {
    #[inline(always)]
    move |x| A::from(1).div(A::from(1).add(exp(x.neg())))
}

impl Execute for Unary {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        with_lane!(self.tensor.dtype, A => self.run_in::<A>(call));
        Ok(())
    }

    fn kernels(&self) -> Vec<Kernel> {
        vec![block::typed_kernel(generated_ptx!("unary"), "unary", self.tensor.dtype)]
    }

    fn launch(&self, call: &mut DeviceCall) -> Result<()> {
        let output = &call.outputs[0];
        let args = UnaryArgs {
            input: call.inputs[0].address,
            output: output.address,
            count: output.elements() as u64,
            function: self.function as u64,
            bounds: self.bounds,
        };
        call.launch(0, block::covering(output.bytes, 16), &args)
    }
}
