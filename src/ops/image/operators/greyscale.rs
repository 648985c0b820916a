//! Luma in place of colour: a jitter to no saturation.

use super::color_jitter::ColorJitter;
use crate::{
    ops::{
        Args, Builtin, OpError, Param,
        image::{
            amount::{Amount, Drawn},
            effect::{Effect, ImageOperator, KernelArguments, Kind},
            params::{self, PROBABILITY},
            recipe::Recipe,
        },
    },
    tensor::{Dim, TensorType},
};

pub(super) const GREYSCALE: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "greyscale",
        summary: "Replaces colours by their luma, 0.299 R + 0.587 G + 0.114 B",
        signature: "U8[N, H, W, C] to the same, or to U8[N, H, W, 1]",
        params: &[
            Param::fixed(
                "one_channel",
                "`true` or `false`",
                Some("false"),
                "Keeps only the grey channel.",
            ),
            PROBABILITY,
        ],
        ..params::BASE
    },
    parse,
    kernel: "color_jitter",
};

const NO_SATURATION: ColorJitter = {
    use Amount::Constant;
    ColorJitter([Constant(1.0), Constant(1.0), Constant(0.0), Constant(0.0)])
};

struct Greyscale {
    one_channel: bool,
}

fn parse(args: &Args) -> Result<Box<dyn Effect>, OpError> {
    let one_channel = args.flag("one_channel")?;
    if one_channel && args.params.get(PROBABILITY.name).is_some_and(|it| it.as_f64() != Some(1.0)) {
        let message = "with `one_channel`, every picture must turn grey";
        return Err(OpError::param(PROBABILITY.name, message));
    }
    Ok(Box::new(Greyscale { one_channel }))
}

impl Effect for Greyscale {
    fn kind(&self) -> Kind {
        Kind::Tone
    }

    fn reshape(&self, pictures: &mut TensorType) -> Result<(), OpError> {
        if self.one_channel {
            pictures.shape[3] = Dim::Fixed(1);
        }
        Ok(())
    }

    fn change_values(&self, recipe: &mut Recipe, drawn: Drawn) {
        NO_SATURATION.change_values(recipe, drawn);
    }

    fn kernel_arguments(&self) -> KernelArguments {
        NO_SATURATION.kernel_arguments()
    }
}
