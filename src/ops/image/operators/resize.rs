//! Scaling to a size, or by the shorter side.

use crate::{
    ops::{
        Args, Builtin, OpError, Param,
        image::{
            amount::Drawn,
            effect::{Effect, ImageOperator, KernelArguments, Kind},
            geometry::{self, Axis, Filter, MAX_EXTENT},
            params::{self, FILTER, MAX_SIDE, SIZE_FORM, TO_SIZE},
        },
    },
    tensor::{Dim, TensorType},
};

pub(super) const RESIZE: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "resize",
        summary: "Scales pictures to a size, or by their shorter side",
        signature: TO_SIZE,
        params: &[
            Param::fixed(
                "size",
                SIZE_FORM,
                None,
                "The size of the result. Give this or `shorter`.",
            ),
            Param::fixed(
                "shorter",
                "whole number",
                None,
                "The shorter side; the other keeps the proportions.",
            ),
            Param::fixed(
                "max_size",
                "whole number",
                None,
                "With `shorter`, the longest side that memory is planned for; 4 times `shorter` unless given.",
            ),
            FILTER,
        ],
        ..params::BASE
    },
    parse,
    kernel: "resize",
};

fn parse(args: &Args) -> Result<Box<dyn Effect>, OpError> {
    let filter = params::filter(args)?;
    if params::has_size_not(args, "shorter")? {
        if args.has("max_size") {
            return Err(OpError::param("max_size", "`max_size` goes with `shorter`, not `size`"));
        }
        return Ok(Box::new(ToSize { size: params::size(args, "size")?, filter }));
    }
    let side = args.integer("shorter", 1..=MAX_SIDE)?;
    let longest =
        if args.has("max_size") { args.integer("max_size", side..=MAX_SIDE)? } else { 4 * side };
    Ok(Box::new(ByShorterSide { side: side as u32, longest: longest as u32, filter }))
}

struct ToSize {
    size: [u32; 2],
    filter: Filter,
}

impl Effect for ToSize {
    fn kind(&self) -> Kind {
        Kind::Resample(self.filter)
    }

    fn size(&self) -> Option<[u32; 2]> {
        Some(self.size)
    }

    fn move_pixels(&self, axes: &mut [Axis; 2], _drawn: Drawn) {
        for (axis, size) in axes.iter_mut().zip(self.size) {
            axis.resize_window(0, axis.size, size.into());
        }
    }

    fn kernel_arguments(&self) -> KernelArguments {
        KernelArguments::new(&self.size, &[])
    }
}

struct ByShorterSide {
    side: u32,
    longest: u32,
    filter: Filter,
}

impl ByShorterSide {
    /// The longer side is rounded down.
    fn scaled(&self, size: [u64; 2]) -> [u64; 2] {
        let shorter = size[0].min(size[1]).max(1);
        size.map(|side| (side.max(1).saturating_mul(self.side.into()) / shorter).min(MAX_EXTENT))
    }
}

impl Effect for ByShorterSide {
    fn kind(&self) -> Kind {
        Kind::Resample(self.filter)
    }

    fn reshape(&self, pictures: &mut TensorType) -> Result<(), OpError> {
        let size = match geometry::fixed_size(pictures) {
            Some(size) => self.scaled(size).map(Dim::Fixed),
            None => [self.longest; 2].map(|side| Dim::PerSample(side.into())),
        };
        pictures.shape[1..3].clone_from_slice(&size);
        Ok(())
    }

    fn usual_size(&self) -> Option<[u32; 2]> {
        Some([self.side, 2 * self.side])
    }

    fn move_pixels(&self, axes: &mut [Axis; 2], _drawn: Drawn) {
        let scaled = self.scaled(axes.map(|axis| axis.size as u64));
        for (axis, size) in axes.iter_mut().zip(scaled) {
            axis.resize(size as i64);
        }
    }

    fn kernel_arguments(&self) -> KernelArguments {
        KernelArguments::new(&[0, 0, self.side], &[])
    }
}
