//! Normalizes on the host, and launches `norm.cu`.

use bytemuck::{Pod, Zeroable};

use super::Norm;
use crate::{
    BoxError, Result,
    cuda::{Kernel, generated_ptx},
    ops::{
        CpuCall, DeviceCall, Execute,
        algebra::{
            real::{self, Real},
            rows::Rows,
            team::Teams,
        },
        numeric::{block, lane::vectorized},
    },
    tensor::DType,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct NormArgs {
    input: u64,
    output: u64,
    /// 0 if there is none.
    weight: u64,
    bias: u64,
    weight_type: u32,
    bias_type: u32,
    length: u64,
    epsilon: f64,
    subtracts_mean: u64,
    teams: Teams,
}

impl Norm {
    fn run_in<A: Real>(&self, call: &CpuCall) {
        let shape = call.input_shape(0);
        let rows = Rows::along(shape, self.axis..shape.len());
        let affine = |position: usize| {
            let dtype = *self.affine.get(position - 1)?;
            Some(real::widened::<A>(dtype, call.input(position)))
        };
        let (weight, bias) = (affine(1), affine(2));
        let work = self.cost.work(self.name, self.output.dtype, rows.elements());
        rows.transform(call, work, |_, values: &mut [A]| {
            normalize(self, [weight.as_deref(), bias.as_deref()], values);
        });
    }
}

vectorized! {
    fn normalize<A: Real>(norm: &Norm, affine: [Option<&[A]>; 2], values: &mut [A]) {
        let length = values.len() as f64;
        let (mut rough, mut rest) = (A::zeroed(), A::zeroed());
        if norm.subtracts_mean {
            // The second round takes away the first's rounding error, which a row with little
            // variance would magnify.
            rough = A::nearest(real::sum(values, |value| value) / length);
            rest = A::nearest(real::sum(values, |value| value - rough) / length);
        }
        let centred = |value: A| value - rough - rest;
        let mean_square = real::sum(values, |value| centred(value) * centred(value)) / length;
        let factor = A::nearest(1.0 / (mean_square + norm.epsilon).sqrt());
        match affine {
            [Some(weights), Some(biases)] => {
                for ((value, &weight), &bias) in values.iter_mut().zip(weights).zip(biases) {
                    *value = centred(*value) * factor * weight + bias;
                }
            }
            [Some(weights), None] => {
                for (value, &weight) in values.iter_mut().zip(weights) {
                    *value = centred(*value) * factor * weight;
                }
            }
            [None, _] => real::update(values, |value| centred(value) * factor),
        }
    }
}

impl Execute for Norm {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        if self.output.dtype == DType::F64 {
            self.run_in::<f64>(call);
        } else {
            self.run_in::<f32>(call);
        }
        Ok(())
    }

    fn kernels(&self) -> Vec<Kernel> {
        vec![block::kernel(generated_ptx!("norm"), "normalize_rows", self.output.dtype)]
    }

    fn launch(&self, call: &mut DeviceCall) -> Result<()> {
        let input = &call.inputs[0];
        let rows = Rows::along(&input.shape, self.axis..input.shape.len());
        if rows.elements() == 0 {
            return Ok(());
        }
        let affine = |position: usize| {
            call.inputs.get(position).map_or((0, 0), |given| (given.address, given.dtype as u32))
        };
        let ((weight, weight_type), (bias, bias_type)) = (affine(1), affine(2));
        let args = NormArgs {
            input: input.address,
            output: call.outputs[0].address,
            weight,
            bias,
            weight_type,
            bias_type,
            length: rows.length as u64,
            epsilon: self.epsilon,
            subtracts_mean: self.subtracts_mean.into(),
            teams: rows.teams(1, rows.length),
        };
        call.launch(0, args.teams.launch(), &args)
    }
}
