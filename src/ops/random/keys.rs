//! Keys for samples that come from no source.

use super::SAMPLE_KEYS;
use crate::{
    ops::{Builtin, Op, Param, numeric::Cost},
    tensor::{DType, TensorType},
};

pub(super) const KEYS: Builtin = Builtin {
    name: SAMPLE_KEYS,
    summary: "Hashes the seed, the shard, the iteration and each sample's position.",
    arity: 0..=0,
    signature: "nothing to I64[samples]",
    params: &[Param {
        name: "samples",
        form: "size or dimension's name",
        default: None,
        takes_tensor: false,
        doc: "How many keys to make.",
    }],
    host_only: true,
    internal: true,
    build: |args| {
        let given = args.get("samples", "a size or a dimension's name", |it| Some(it.clone()))?;
        let output = TensorType::new(DType::I64, [super::dimension(args, "samples", &given)?]);
        Ok(Box::new(SampleKeys { cost: Cost::of_pass([&output], 1.0), output }))
    },
    ..Builtin::BASE
};

struct SampleKeys {
    output: TensorType,
    cost: Cost,
}

impl Op for SampleKeys {
    fn outputs(&self) -> Vec<TensorType> {
        vec![self.output.clone()]
    }

    fn cost_us(&self, on_device: bool) -> f64 {
        self.cost.us(on_device)
    }
}

#[cfg(feature = "runtime")]
impl crate::ops::Execute for SampleKeys {
    fn run(&self, call: &crate::ops::CpuCall) -> Result<(), crate::BoxError> {
        use crate::source::{Source, mix};

        // The first number keeps these apart from a source's keys.
        let shard = call.source.map_or(0, Source::shard_index);
        let base = mix([u64::MAX, call.seed, shard, call.iteration]);
        self.cost.for_blocks(call, SAMPLE_KEYS, DType::I64, || {
            |start, keys: &mut [u8]| {
                for (key, position) in bytemuck::cast_slice_mut(keys).iter_mut().zip(start as u64..)
                {
                    *key = mix([base, position]);
                }
            }
        });
        Ok(())
    }
}
