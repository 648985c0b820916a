//! A window of a given size: central, random, or at a given place.

use crate::ops::{
    Args, Builtin, OpError,
    image::{
        amount::{self, Amount, Drawn},
        effect::{Effect, ImageOperator, KernelArguments, Kind},
        geometry::Axis,
        params::{self, FILL, SIZE, TO_SIZE},
    },
};

pub(super) const CENTER_CROP: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "center_crop",
        summary: "Cuts a window from the middle of each picture",
        signature: TO_SIZE,
        params: &[SIZE, FILL],
        ..params::BASE
    },
    parse: |args| parse(args, Placement::Center),
    kernel: "crop",
};

pub(super) const RANDOM_CROP: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "random_crop",
        summary: "Cuts a window from a random place in each picture",
        signature: TO_SIZE,
        params: &[SIZE, FILL],
        random_over: params::samples,
        ..params::BASE
    },
    parse: |args| parse(args, Placement::Random),
    kernel: "crop",
};

pub(super) const CROP: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "crop",
        summary: "Cuts a window from a given place in each picture",
        signature: TO_SIZE,
        params: &[
            SIZE,
            amount::row("top", Some("0"), "The window's first row in the upright picture."),
            amount::row("left", Some("0"), "The window's first column in the upright picture."),
            FILL,
        ],
        ..params::BASE
    },
    parse: |args| {
        let position = |name| Amount::parse(args, name, -1e6..=1e6);
        parse(args, Placement::At([position("top")?, position("left")?]))
    },
    kernel: "crop",
};

#[derive(Clone, Copy)]
enum Placement {
    Center,
    Random,
    At([Amount; 2]),
}

struct Crop {
    size: [u32; 2],
    place: Placement,
    fill: u8,
}

fn parse(args: &Args, place: Placement) -> Result<Box<dyn Effect>, OpError> {
    Ok(Box::new(Crop { size: params::size(args, "size")?, place, fill: params::fill(args)? }))
}

impl Effect for Crop {
    fn kind(&self) -> Kind {
        Kind::Window { fill: self.fill }
    }

    fn size(&self) -> Option<[u32; 2]> {
        Some(self.size)
    }

    fn move_pixels(&self, axes: &mut [Axis; 2], drawn: Drawn) {
        for (index, axis) in axes.iter_mut().enumerate() {
            let size = i64::from(self.size[index]);
            let spare = axis.size - size;
            let offset = match self.place {
                Placement::Center if spare < 0 => spare / 2,
                // Halves go to the even side, as in torchvision.
                Placement::Center => (spare + spare / 2 % 2) / 2,
                Placement::Random => {
                    let places = spare.unsigned_abs() as u32 + 1;
                    i64::from(drawn.draws.below(1 + index as u64, places)) + spare.min(0)
                }
                Placement::At(at) => (drawn.value(index, at[index]).floor() as i32).into(),
            };
            axis.crop(offset, size);
        }
    }

    fn kernel_arguments(&self) -> KernelArguments {
        let [height, width] = self.size;
        match &self.place {
            Placement::Center => KernelArguments::new(&[height, width, 0], &[]),
            Placement::Random => KernelArguments::new(&[height, width, 1], &[]),
            Placement::At(at) => KernelArguments::new(&[height, width, 2], at),
        }
    }
}
