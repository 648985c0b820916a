//! A run of stages that one pass over memory can do, and its shape rule.
//!
//! The pass is: resample, crop and pad; change values; blur; change values; normalize. A flip can
//! stand anywhere before the last, since it commutes with the changes of value.

use super::{
    geometric::fixed,
    stage::{self, Effect, Filter, MAX_EXTENT, Normalize, Stage},
};
use crate::{
    ops::{Args, Builtin, Op, OpError, Value},
    tensor::{DType, Dim, TensorType},
};

/// The parameter that lists stages.
pub(crate) const STAGES: &str = "stages";
pub(super) const MAX_STAGES: usize = 12;
/// Device scratch for each sample. Plans store it, so it has room to spare.
pub(super) const RECIPE_BYTES: u64 = 2048;

pub(crate) const FUSED: Builtin = Builtin {
    name: "fused_image",
    summary: "Does the work of several image operators in one pass",
    arity: 1..=usize::MAX,
    signature: "pictures, the stages' tensors and keys, to what the last stage gives",
    params: &[fixed(STAGES, "list of records", None, "Each operator's name and parameters.")],
    internal: true,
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
    pub(super) fn single(op: &str, args: &Args) -> Result<Box<dyn Op>, OpError> {
        pictures(args)?;
        Ok(Box::new(Self::new(vec![Stage::parse(op, args.params, args.inputs)?], args)?))
    }

    fn new(stages: Vec<Stage>, args: &Args) -> Result<Self, OpError> {
        let input = pictures(args)?.clone();
        if !fits_one_pass(&stages) {
            return Err(OpError::new("these stages cannot run in one pass"));
        }
        let (mut output, mut normalize) = (input.clone(), None);
        for stage in &stages {
            reshape(&mut output.shape, &stage.effect);
            if let Effect::Normalize(settings) = stage.effect {
                check_normalize(&settings, &output)?;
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
        let extra = |stage: &Stage| match stage.effect {
            _ if stage.filter().is_some() => 1.5,
            Effect::Blur { radius, .. } => 0.4 * f64::from(radius + 1),
            Effect::Color(_) | Effect::Grey { .. } | Effect::Solarize(_) => 0.4,
            _ => 0.0,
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

pub(super) fn fits_one_pass(stages: &[Stage]) -> bool {
    let may_follow = |earlier: &Stage, later: &Stage| match (&earlier.effect, &later.effect) {
        (Effect::Normalize(_), _) | (Effect::Blur { .. }, Effect::Blur { .. }) => false,
        (Effect::Flip(_), _) => true,
        _ if later.filter().is_some() => false,
        _ if later.fill().is_some() => earlier.filter().is_some() || earlier.fill() == later.fill(),
        _ => true,
    };
    stages.len() <= MAX_STAGES
        && (stages.iter().enumerate())
            .all(|(index, later)| stages[..index].iter().all(|it| may_follow(it, later)))
}

/// Applies a stage to `[samples, height, width, channels]`.
fn reshape(shape: &mut [Dim], effect: &Effect) {
    let known = match shape[1..3] {
        [Dim::Fixed(height), Dim::Fixed(width)] => Some([height, width]),
        _ => None,
    };
    let size = match *effect {
        Effect::Resize { size, .. }
        | Effect::ResizedCrop { size, .. }
        | Effect::Crop { size, .. } => size.map(|side| Dim::Fixed(side.into())),
        Effect::ResizeShorter { side, longest, .. } => match known {
            Some(size) => stage::with_shorter_side(size, side).map(Dim::Fixed),
            None => [longest; 2].map(|side| Dim::PerSample(side.into())),
        },
        Effect::Pad { before, after, .. } => [0, 1].map(|axis| {
            let side = shape[1 + axis].max() + u64::from(before[axis] + after[axis]);
            let side = side.min(MAX_EXTENT);
            if known.is_some() { Dim::Fixed(side) } else { Dim::PerSample(side) }
        }),
        Effect::Grey { one_channel: true } => return shape[3] = Dim::Fixed(1),
        _ => return,
    };
    shape[1..3].clone_from_slice(&size);
}

fn check_normalize(settings: &Normalize, pictures: &TensorType) -> Result<(), OpError> {
    if pictures.is_ragged() {
        let message =
            format!("these pictures, {pictures}, differ in size: resize or crop them first");
        return Err(OpError::input(0, message));
    }
    let channels = pictures.shape[3].max();
    match settings.channels {
        Some(listed) if listed != channels => Err(OpError::input(
            0,
            format!("`mean` and `std` are for {listed} channels, but the pictures have {channels}"),
        )),
        _ => Ok(()),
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
}

#[cfg(feature = "runtime")]
impl crate::ops::Execute for Chain {
    fn run(&self, call: &crate::ops::CpuCall) -> Result<(), crate::BoxError> {
        super::cpu::run(self, call);
        Ok(())
    }

    fn kernels(&self) -> Vec<crate::cuda::Kernel> {
        super::device::kernels(self)
    }

    fn launch(&self, call: &mut crate::ops::DeviceCall) -> crate::Result<()> {
        super::device::launch(self, call)
    }
}
