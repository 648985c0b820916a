//! The functions of one element. An entry here is the whole operator.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::{Function, on_floats, on_numbers};
use crate::{
    ops::{
        Args, OpError, Param,
        numeric::{
            Scalar, Takes,
            lane::{Lane, fill_gaps, is_true, maximum, minimum, truth},
            lane_type,
            math::{self, double},
        },
    },
    tensor::DType,
};

/// As `on_floats`, where `$library` is asked wherever the function of `f32` gives NaN.
macro_rules! with_gaps {
    ($single:expr => $library:expr, $double:expr) => {
        |lane, constants, input, output| {
            let first: fn(DType, [Scalar; 2], &[u8], &mut [u8]) = on_floats!($single, $double);
            first(lane, constants, input, output);
            if lane == DType::F32 {
                fill_gaps::<f32>(cast_slice(input), cast_slice_mut(output), $library);
            }
        }
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "neg",
        summary: "Changes each element's sign.",
        host: on_numbers!(|x, _| Lane::neg(x)),
        device: "negate(x)",
        ..Function::OF_NUMBERS
    },
    Function {
        name: "abs",
        summary: "Each element's absolute value.",
        host: on_numbers!(|x, _| Lane::abs(x)),
        device: "absolute(x)",
        ..Function::OF_NUMBERS
    },
    Function {
        name: "relu",
        summary: "Replaces negative elements with 0.",
        host: on_numbers!(|x, _| maximum(x, Zeroable::zeroed())),
        device: "maximum(x, A(0))",
        ..Function::OF_NUMBERS
    },
    Function {
        name: "clamp",
        summary: "Keeps each element within bounds.",
        params: &[
            Param::fixed("min", "number", None, "The lower bound. Give this, `max` or both."),
            Param::fixed("max", "number", None, "The upper bound."),
        ],
        constants: bounds,
        host: on_numbers!(|x, [low, high]| minimum(maximum(x, low), high)),
        device: "minimum(maximum(x, constants.at[0]), constants.at[1])",
        ..Function::OF_NUMBERS
    },
    Function {
        name: "floor",
        summary: "Rounds each element down.",
        host: on_floats!(f32::floor, f64::floor),
        device: "REAL(floor, x)",
        ..Function::OF_FLOATS
    },
    Function {
        name: "ceil",
        summary: "Rounds each element up.",
        host: on_floats!(f32::ceil, f64::ceil),
        device: "REAL(ceil, x)",
        ..Function::OF_FLOATS
    },
    Function {
        name: "round",
        summary: "Rounds to the nearest whole number, ties to even.",
        host: on_floats!(f32::round_ties_even, f64::round_ties_even),
        device: "REAL(rint, x)",
        ..Function::OF_FLOATS
    },
    Function {
        name: "sqrt",
        summary: "Each element's square root.",
        host: on_floats!(f32::sqrt, f64::sqrt),
        device: "REAL(sqrt, x)",
        host_ns: [0.2, 1.0],
        ..Function::OF_FLOATS
    },
    Function {
        name: "exp",
        summary: "Raises e to each element.",
        host: on_floats!(math::exp, double::exp),
        device: "REAL(exp, x)",
        host_ns: [0.25, 0.7],
        ..Function::OF_FLOATS
    },
    Function {
        name: "log",
        summary: "Each element's natural logarithm.",
        host: on_floats!(math::log, double::log),
        device: "REAL(log, x)",
        host_ns: [0.35, 1.2],
        ..Function::OF_FLOATS
    },
    Function {
        name: "tanh",
        summary: "Each element's hyperbolic tangent.",
        host: on_floats!(math::tanh, f64::tanh),
        device: "REAL(tanh, x)",
        host_ns: [0.35, 9.0],
        ..Function::OF_FLOATS
    },
    Function {
        name: "sigmoid",
        summary: "`1 / (1 + exp(-x))` of each element.",
        host: on_floats!(sigmoid(math::exp), sigmoid(double::exp)),
        device: "1 / (1 + REAL(exp, -x))",
        host_ns: [0.45, 1.3],
        ..Function::OF_FLOATS
    },
    Function {
        name: "rsqrt",
        summary: "`1 / sqrt(x)` of each element.",
        host: on_floats!(|x| 1.0 / x.sqrt(), |x| 1.0 / x.sqrt()),
        device: "1 / REAL(sqrt, x)",
        host_ns: [0.45, 1.8],
        ..Function::OF_FLOATS
    },
    Function {
        name: "erf",
        summary: "Each element's error function.",
        host: on_floats!(math::erf, math::erf_of_f64),
        device: "REAL(erf, x)",
        host_ns: [0.8, 5.0],
        ..Function::OF_FLOATS
    },
    Function {
        name: "gelu",
        summary: "`x * (1 + erf(x / sqrt(2))) / 2` of each element, and 0 for minus infinity.",
        host: on_floats!(math::gelu, math::gelu_of_f64),
        device: "gelu(x)",
        host_ns: [0.45, 5.5],
        ..Function::OF_FLOATS
    },
    Function {
        name: "sin",
        summary: "Each element's sine, of an angle in radians of any size.",
        host: with_gaps!(math::sin => f32::sin, f64::sin),
        device: "sine(x)",
        host_ns: [0.3, 6.0],
        ..Function::OF_FLOATS
    },
    Function {
        name: "cos",
        summary: "Each element's cosine, of an angle in radians of any size.",
        host: with_gaps!(math::cos => f32::cos, f64::cos),
        device: "cosine(x)",
        host_ns: [0.3, 6.0],
        ..Function::OF_FLOATS
    },
    Function {
        name: "not",
        summary: "Whether each element is false.",
        takes: Takes::Bool,
        host: on_numbers!(|x, _| truth(!is_true(x))),
        device: "!x",
        ..Function::OF_NUMBERS
    },
];

fn bounds(args: &Args, dtype: DType) -> Result<[Scalar; 2], OpError> {
    let mut bounds = Scalar::extremes(dtype, lane_type(dtype));
    for (name, bound) in ["min", "max"].into_iter().zip(&mut bounds) {
        if args.has(name) {
            *bound = Scalar::parameter(args, name, dtype)?;
        }
    }
    match (args.has("min"), args.has("max")) {
        (false, false) => Err(OpError::new("`clamp` needs `min`, `max` or both")),
        (true, true) if args.number("min")? > args.number("max")? => {
            Err(OpError::param("min", "`min` must not be greater than `max`"))
        }
        _ => Ok(bounds),
    }
}

fn sigmoid<A: Lane>(exp: impl Fn(A) -> A) -> impl Fn(A) -> A {
    #[inline(always)]
    move |x| A::from(1).div(A::from(1).add(exp(x.neg())))
}
