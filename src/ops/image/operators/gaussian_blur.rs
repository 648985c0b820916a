//! A Gaussian blur.

use crate::ops::{
    Args, Builtin, OpError, Param,
    image::{
        amount::{self, Amount, Drawn},
        effect::{Effect, ImageOperator, KernelArguments, Kind},
        params::{self, PROBABILITY},
        recipe::Recipe,
    },
};

pub(super) const GAUSSIAN_BLUR: ImageOperator = ImageOperator {
    entry: Builtin {
        name: "gaussian_blur",
        summary: "Blurs pictures, which are mirrored at their edges",
        params: &[
            amount::row("sigma", None, "The standard deviation, in pixels."),
            Param::fixed(
                "window",
                "odd number up to 51",
                None,
                "Taps along each axis. Unless given, they reach 3 times the largest `sigma` each way.",
            ),
            PROBABILITY,
        ],
        ..params::BASE
    },
    parse,
    kernel: "gaussian_blur",
};

/// A blur's tile and its margins must fit in a block's shared memory.
const MAX_RADIUS: u32 = 25;

struct Blur {
    sigma: Amount,
    radius: u32,
}

fn parse(args: &Args) -> Result<Box<dyn Effect>, OpError> {
    let sigma = Amount::parse(args, "sigma", 0.0..=1000.0)?;
    let widest = i64::from(2 * MAX_RADIUS + 1);
    let reach = match sigma {
        Amount::Constant(most) | Amount::Between(_, most) => (3.0 * most).ceil() as u32,
        Amount::Tensor { .. } => u32::MAX,
    };
    if !args.has("window") && reach <= MAX_RADIUS {
        return Ok(Box::new(Blur { sigma, radius: reach }));
    }
    let window = args.get("window", &format!("an odd number from 1 to {widest}"), |value| {
        value.as_i64().filter(|taps| (1..=widest).contains(taps) && taps % 2 == 1)
    })?;
    Ok(Box::new(Blur { sigma, radius: window as u32 / 2 }))
}

impl Effect for Blur {
    fn kind(&self) -> Kind {
        Kind::Blur { radius: self.radius }
    }

    fn change_values(&self, recipe: &mut Recipe, drawn: Drawn) {
        let sigma = drawn.value(0, self.sigma);
        if sigma > 0.0 {
            let taps = |step| gaussian(sigma / step as f32, self.radius as i32);
            recipe.blur = Some(recipe.step.map(taps));
        }
    }

    fn kernel_arguments(&self) -> KernelArguments {
        KernelArguments::new(&[self.radius], &[self.sigma])
    }
}

fn gaussian(sigma: f32, radius: i32) -> Vec<f32> {
    // Far tails are dropped, since arithmetic on subnormal numbers is slow.
    let tap = |distance: i32| match distance as f32 / sigma.max(1e-3) {
        sigmas if sigmas.abs() < 6.0 => (-0.5 * sigmas * sigmas).exp(),
        _ => 0.0,
    };
    let reach = (0..=radius).rfind(|&distance| tap(distance) > 0.0).unwrap_or(0);
    let sum: f32 = (-reach..=reach).map(tap).sum();
    (-reach..=reach).map(|distance| tap(distance) / sum).collect()
}
