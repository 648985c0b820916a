//! From levels to floats. The pass does this as it stores its result.

use crate::{
    ops::{
        Args, Builtin, OpError, Param, Value,
        image::{
            effect::{Effect, ImageOperator, KernelArguments, Kind, Normalize},
            params,
        },
    },
    tensor::{DType, TensorType},
};

pub(super) const NORMALIZE: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "normalize",
        summary: "Turns pictures into floats: (value / 255 - mean) / std",
        signature: "U8[N, H, W, C] to dtype[N, C, H, W] or dtype[N, H, W, C]",
        params: &[
            Param::fixed("mean", "number, or one a channel", Some("0"), "On a scale from 0 to 1."),
            Param::fixed("std", "number, or one a channel", Some("1"), "On a scale from 0 to 1."),
            Param::fixed(
                "dtype",
                r#"`"F32"`, `"F16"` or `"BF16"`"#,
                Some(r#""F32""#),
                "Of the result.",
            ),
            Param::fixed("layout", r#"`"CHW"` or `"HWC"`"#, Some(r#""CHW""#), "Of the result."),
        ],
        ..params::BASE
    },
    parse,
    kernel: "normalize",
};

struct ToFloats {
    settings: Normalize,
    /// How many channels the parameters list, unless they are single numbers.
    channels: Option<u64>,
}

fn parse(args: &Args) -> Result<Box<dyn Effect>, OpError> {
    let numbers = |value: &Value| match value.as_list() {
        Some(items) if (1..=4).contains(&items.len()) => items.iter().map(Value::as_f64).collect(),
        _ => value.as_f64().map(|number| vec![number]),
    };
    let mean = args.get("mean", "a number, or a list of one a channel", numbers)?;
    let std = args.get("std", "a positive number, or a list of one a channel", |value| {
        numbers(value).filter(|all| all.iter().all(|&number| number > 0.0))
    })?;
    let listed = mean.len().max(std.len());
    if mean.len() != std.len() && mean.len().min(std.len()) > 1 {
        return Err(OpError::param("std", "`mean` and `std` differ in length"));
    }
    let at = |list: &[f64], channel: usize| list[channel % list.len()];
    let floats = [DType::F32, DType::F16, DType::BF16].map(|dtype| (dtype.name(), dtype));
    let settings = Normalize {
        scale: std::array::from_fn(|channel| (1.0 / (255.0 * at(&std, channel))) as f32),
        bias: std::array::from_fn(|channel| (-at(&mean, channel) / at(&std, channel)) as f32),
        dtype: args.choice("dtype", &floats)?,
        planar: args.choice("layout", &[("CHW", true), ("HWC", false)])?,
    };
    Ok(Box::new(ToFloats { settings, channels: (listed > 1).then_some(listed as u64) }))
}

impl Effect for ToFloats {
    fn kind(&self) -> Kind {
        Kind::Normalize(self.settings)
    }

    fn reshape(&self, pictures: &mut TensorType) -> Result<(), OpError> {
        let channels = pictures.shape[3].max();
        let message = if pictures.is_ragged() {
            format!("these pictures, {pictures}, differ in size: resize or crop them first")
        } else if let Some(listed) = self.channels.filter(|&listed| listed != channels) {
            format!("`mean` and `std` are for {listed} channels, but the pictures have {channels}")
        } else {
            return Ok(());
        };
        Err(OpError::input(0, message))
    }

    fn kernel_arguments(&self) -> KernelArguments {
        KernelArguments::new(&[], &[])
    }
}
