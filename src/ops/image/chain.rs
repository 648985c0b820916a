//! A run of stages that one pass over memory can do: its shape rule, its cost and its fusion.

use super::{
    effect::{Kind, Normalize},
    geometry::{Filter, MAX_EXTENT},
    params,
    stage::{STAGES, Stage, fits_one_pass},
};
use crate::{
    ops::{Args, Builtin, FusionInputs, Op, OpError, Param, Params, Rewrite, SALT, Value},
    tensor::{DType, Dim, TensorType},
};

/// Device scratch for each sample. Plans store it, so it has room to spare.
pub(super) const RECIPE_BYTES: u64 = 2048;

pub(super) const FUSED: Builtin = Builtin {
    name: "fused_image",
    summary: "Does the work of several image operators in one pass",
    signature: "pictures, the stages' tensors and keys, to what the last stage gives",
    params: &[Param::fixed(
        STAGES,
        "list of records",
        None,
        "Each operator's name and parameters.",
    )],
    internal: true,
    random_over: |args| {
        let has_salt = |stage: &Value| matches!(stage, Value::Record(it) if it.contains_key(SALT));
        let is_random = args.params.get(STAGES)?.as_list()?.iter().any(has_salt);
        if is_random { params::samples(args) } else { None }
    },
    build: |args| {
        let list = args.get(STAGES, "a list", |value| value.as_list().map(<[Value]>::to_vec))?;
        Ok(Box::new(Chain::new(Stage::parse_list(&list, args.inputs)?, args)?))
    },
    ..Builtin::BASE
};

pub(crate) struct Chain {
    pub(super) stages: Vec<Stage>,
    /// How many inputs the step has; the first is `input`.
    pub(super) inputs: usize,
    pub(super) input: TensorType,
    /// The pictures after the last stage but `normalize`.
    pub(super) output: TensorType,
    pub(super) normalize: Option<Normalize>,
    /// The input that holds the samples' keys, if a stage is random.
    pub(super) keys: Option<usize>,
}

impl Chain {
    pub(super) fn single(args: &Args) -> Result<Box<dyn Op>, OpError> {
        pictures(args)?;
        Ok(Box::new(Self::new(
            vec![Stage::parse(args.name, args.params.clone(), args.inputs)?],
            args,
        )?))
    }

    fn new(stages: Vec<Stage>, args: &Args) -> Result<Self, OpError> {
        let input = pictures(args)?.clone();
        if !fits_one_pass(&stages) {
            return Err(OpError::new("these stages cannot run in one pass"));
        }
        let (mut output, mut normalize) = (input.clone(), None);
        for stage in &stages {
            stage.effect.reshape(&mut output)?;
            if let Kind::Normalize(settings) = stage.kind {
                normalize = Some(settings);
            }
        }
        let mut keys = None;
        if stages.iter().any(|stage| stage.salt.is_some()) {
            let wanted = TensorType::new(DType::I64, [input.shape[0].clone()]);
            if args.inputs.last() != Some(&wanted) {
                return Err(OpError::new(format!("the last input must be the keys, {wanted}")));
            }
            keys = Some(args.inputs.len() - 1);
        }
        Ok(Self { stages, inputs: args.inputs.len(), input, output, normalize, keys })
    }

    /// Each stage's operator and parameters.
    pub(crate) fn stages(&self) -> impl ExactSizeIterator<Item = (&'static str, &Params)> {
        self.stages.iter().map(|stage| (stage.operator.entry.name, &stage.params))
    }

    /// Whether each output pixel lies over one input pixel, if perhaps mirrored.
    pub(super) fn keeps_grid(&self) -> bool {
        !self.stages.iter().any(Stage::reshapes)
    }

    pub(super) fn filter(&self) -> Filter {
        self.stages.iter().find_map(Stage::filter).unwrap_or(Filter::Bilinear)
    }

    pub(super) fn fill(&self) -> u8 {
        self.stages.iter().find_map(Stage::fill).unwrap_or(0)
    }

    pub(super) fn radius(&self) -> u32 {
        self.stages.iter().map(Stage::radius).max().unwrap_or(0)
    }

    /// Measured with AVX2, for an output pixel.
    pub(super) fn host_ns_per_pixel(&self) -> f64 {
        let extra = |stage: &Stage| match stage.kind {
            Kind::Resample(_) => 1.5,
            Kind::Blur { radius } => 0.4 * f64::from(radius + 1),
            Kind::Tone => 0.4,
            Kind::Window { .. } | Kind::Flip | Kind::Normalize(_) => 0.0,
        };
        2.0 + self.stages.iter().map(extra).sum::<f64>()
    }
}

fn pictures<'a>(args: &'a Args) -> Result<&'a TensorType, OpError> {
    let ty = args.input(0)?;
    match (ty.dtype, &ty.shape[..]) {
        (DType::U8, [Dim::Fixed(_) | Dim::Named { .. }, height, width, Dim::Fixed(1 | 3 | 4)])
            if height.max().max(width.max()) <= MAX_EXTENT
                && ty.shape[0].max() <= u64::from(u32::MAX) =>
        {
            Ok(ty)
        }
        _ => Err(OpError::input(
            0,
            format!("expected pictures, U8[N, height, width, 1, 3 or 4], but found {ty}"),
        )),
    }
}

impl Op for Chain {
    fn outputs(&self) -> Vec<TensorType> {
        let mut output = self.output.clone();
        if let Some(normalize) = self.normalize {
            output.dtype = normalize.dtype;
            if normalize.planar {
                output.shape[1..].rotate_right(1);
            }
        }
        vec![output]
    }

    fn cost_us(&self, on_device: bool) -> f64 {
        // Pictures seldom come near their bound.
        let share = if self.output.is_ragged() { 0.25 } else { 1.0 };
        let pixels = share * (self.output.max_elements() / self.output.shape[3].max()) as f64;
        let host_us = pixels * self.host_ns_per_pixel() / 1000.0;
        if on_device { 8.0 + host_us / 300.0 } else { 2.0 + host_us }
    }

    fn scratch_bytes(&self, on_device: bool) -> u64 {
        if on_device { self.input.shape[0].max() * RECIPE_BYTES } else { 0 }
    }

    fn fuse(&self, producer: &dyn Op, operands: FusionInputs) -> Option<Rewrite> {
        let producer = producer.downcast::<Self>()?;
        if !fits_one_pass(producer.stages.iter().chain(&self.stages)) {
            return None;
        }
        let (mut inputs, mut records, mut keys) = (vec![operands.producers[0]], Vec::new(), None);
        for (chain, operands) in [(producer, operands.producers), (self, operands.own)] {
            for stage in &chain.stages {
                records.push(stage.record(|position| {
                    inputs.push(operands[position]);
                    Value::input(inputs.len() - 1)
                }));
            }
            // A step has one tensor of keys.
            if let Some(position) = chain.keys
                && *keys.get_or_insert(operands[position]) != operands[position]
            {
                return None;
            }
        }
        inputs.extend(keys);
        let params = [(STAGES.to_owned(), Value::List(records))].into();
        Some(Rewrite { builtin: &FUSED, params, inputs })
    }
}
