//! Mirroring.

use crate::ops::{
    Args, Builtin, OpError, Param,
    image::{
        amount::Drawn,
        effect::{Effect, ImageOperator, KernelArguments, Kind},
        geometry::Axis,
        params::{self, PROBABILITY},
    },
};

pub(super) const FLIP: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "flip",
        summary: "Mirrors pictures",
        params: &[
            Param::fixed(
                "direction",
                r#"`"horizontal"`, `"vertical"` or `"both"`"#,
                Some(r#""horizontal""#),
                "Horizontal swaps left and right.",
            ),
            PROBABILITY,
        ],
        ..params::BASE
    },
    parse,
    kernel: "flip",
};

/// Whether each axis is reversed.
struct Flip([bool; 2]);

fn parse(args: &Args) -> Result<Box<dyn Effect>, OpError> {
    let axes = [("horizontal", [false, true]), ("vertical", [true, false]), ("both", [true; 2])];
    Ok(Box::new(Flip(args.choice("direction", &axes)?)))
}

impl Effect for Flip {
    fn kind(&self) -> Kind {
        Kind::Flip
    }

    fn move_pixels(&self, axes: &mut [Axis; 2], _drawn: Drawn) {
        for (axis, is_reversed) in axes.iter_mut().zip(self.0) {
            if is_reversed {
                axis.flip();
            }
        }
    }

    /// `direct.cu` reads these too.
    fn kernel_arguments(&self) -> KernelArguments {
        KernelArguments::new(&self.0.map(u32::from), &[])
    }
}
