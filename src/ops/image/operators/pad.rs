//! A border, or an extension to a size.

use crate::{
    ops::{
        Args, Builtin, OpError, Param,
        image::{
            amount::{Amount, Drawn},
            effect::{Effect, ImageOperator, KernelArguments, Kind},
            geometry::{self, Axis, MAX_EXTENT},
            params::{self, FILL, MAX_SIDE, SIZE_FORM, TO_SIZE},
        },
    },
    tensor::{Dim, TensorType},
};

pub(super) const PAD: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "pad",
        summary: "Adds a border to each picture, or extends it to a size",
        signature: TO_SIZE,
        params: &[
            Param::fixed(
                "border",
                "`[top, bottom, left, right]` or one width",
                None,
                "Pixels to add. Give this or `size`.",
            ),
            Param::fixed(
                "size",
                SIZE_FORM,
                None,
                "The size of the result. The picture lies at its top left, and is cut if it is larger.",
            ),
            FILL,
        ],
        ..params::BASE
    },
    parse,
    kernel: "pad",
};

fn parse(args: &Args) -> Result<Box<dyn Effect>, OpError> {
    if params::has_size_not(args, "border")? {
        return Ok(Box::new(ToSize {
            size: params::size(args, "size")?,
            fill: params::fill(args)?,
        }));
    }
    let wanted = format!("`[top, bottom, left, right]` or one width, from 0 to {MAX_SIDE}");
    let [top, bottom, left, right] = args.get("border", &wanted, |it| params::lengths(it, 0))?;
    Ok(Box::new(Border { before: [top, left], after: [bottom, right], fill: params::fill(args)? }))
}

struct ToSize {
    size: [u32; 2],
    fill: u8,
}

impl Effect for ToSize {
    fn kind(&self) -> Kind {
        Kind::Window { fill: self.fill }
    }

    fn size(&self) -> Option<[u32; 2]> {
        Some(self.size)
    }

    fn move_pixels(&self, axes: &mut [Axis; 2], _drawn: Drawn) {
        for (axis, size) in axes.iter_mut().zip(self.size) {
            axis.crop(0, size.into());
        }
    }

    fn kernel_arguments(&self) -> KernelArguments {
        KernelArguments::new(&[0, 0, self.size[0], self.size[1]], &[Amount::Constant(0.0)])
    }
}

struct Border {
    before: [u32; 2],
    after: [u32; 2],
    fill: u8,
}

impl Border {
    fn padded(&self, axis: usize, side: u64) -> u64 {
        (side + u64::from(self.before[axis] + self.after[axis])).min(MAX_EXTENT)
    }
}

impl Effect for Border {
    fn kind(&self) -> Kind {
        Kind::Window { fill: self.fill }
    }

    fn reshape(&self, pictures: &mut TensorType) -> Result<(), OpError> {
        let dim =
            if geometry::fixed_size(pictures).is_some() { Dim::Fixed } else { Dim::PerSample };
        for (axis, side) in pictures.shape[1..3].iter_mut().enumerate() {
            *side = dim(self.padded(axis, side.max()));
        }
        Ok(())
    }

    fn move_pixels(&self, axes: &mut [Axis; 2], _drawn: Drawn) {
        for (index, axis) in axes.iter_mut().enumerate() {
            axis.crop(-i64::from(self.before[index]), self.padded(index, axis.size as u64) as i64);
        }
    }

    fn kernel_arguments(&self) -> KernelArguments {
        let Self { before: [top, left], after: [bottom, right], .. } = *self;
        KernelArguments::new(&[top, left, bottom, right], &[Amount::Constant(1.0)])
    }
}
