//! Arithmetic on two tensors that broadcast, or on a tensor and a constant.

mod functions;
#[cfg(feature = "runtime")]
mod run;

use functions::FUNCTIONS;

use super::{Cost, Scalar, dense, is_float, same_dtype};
use crate::{
    ops::{Args, Builtin, Op, OpError, Param},
    tensor::{DType, Dim, TensorType},
};

struct Function {
    name: &'static str,
    summary: &'static str,
    takes_bool: bool,
    params: &'static [Param],
    /// Combines two blocks of the lane type. [`on_pairs`] makes one.
    host: fn(lane: DType, operands: [&[u8]; 2], output: &mut [u8]),
    /// An expression for `binary.cu`, of `a` and `b`, whose type is `A`.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the kernel's header"))]
    device: &'static str,
    /// Arithmetic for each element on the host: for floating point, and for integers.
    host_ns: [f32; 2],
}

impl Function {
    const BASE: Self = Self {
        name: "",
        summary: "",
        takes_bool: false,
        params: &[SCALAR],
        host: |_, _, _| unreachable!("each entry gives its own"),
        device: "",
        host_ns: [0.0; 2],
    };
}

/// From a function of two elements that holds for every lane type.
macro_rules! on_pairs {
    ($function:expr) => {
        |lane, [left, right], output| {
            use bytemuck::{cast_slice, cast_slice_mut};
            use $crate::ops::numeric::lane::{with_lane, zip};
            with_lane!(lane, A => {
                zip::<A>(cast_slice(left), cast_slice(right), cast_slice_mut(output), $function)
            })
        }
    };
}

use on_pairs;

const SCALAR: Param = Param {
    name: "scalar",
    form: "number",
    default: None,
    takes_tensor: false,
    doc: "Stands for the second input. For an integer tensor, a whole number that its type holds.",
};

const SCALAR_FIRST: Param = Param {
    name: "scalar_first",
    form: "`true` or `false`",
    default: Some("false"),
    takes_tensor: false,
    doc: "Makes `scalar` the left operand.",
};

pub(super) fn builtins() -> impl Iterator<Item = Builtin> {
    FUNCTIONS.iter().map(|function| Builtin {
        name: function.name,
        summary: function.summary,
        arity: 1..=2,
        signature: "two of one type whose shapes broadcast, or one with `scalar`, to that type",
        params: function.params,
        build: Binary::build,
        ..Builtin::BASE
    })
}

struct Binary {
    /// A position in [`FUNCTIONS`], by which the kernel knows it too.
    function: usize,
    /// The input that each operand reads, or `None` for `scalar`.
    operands: [Option<usize>; 2],
    scalar: Scalar,
    in_place: Vec<bool>,
    output: TensorType,
    cost: Cost,
}

impl Binary {
    fn build(args: &Args) -> Result<Box<dyn Op>, OpError> {
        let function = FUNCTIONS.iter().position(|function| function.name == args.name);
        let function = function.expect("its entry was made from the table");
        let Function { name, takes_bool, host_ns, .. } = FUNCTIONS[function];
        let first = dense(args, 0)?;
        let dtype = first.dtype;
        if dtype == DType::Bool && !takes_bool {
            return Err(OpError::input(0, format!("`{name}` needs numbers; `cast` {first} first")));
        }
        let scalar_first = args.has("scalar_first") && args.flag("scalar_first")?;
        let (operands, scalar, output) = match (args.inputs.len(), args.has("scalar")) {
            (1, true) => {
                let operands = if scalar_first { [None, Some(0)] } else { [Some(0), None] };
                (operands, Scalar::parameter(args, "scalar", dtype)?, first.clone())
            }
            (2, false) if !scalar_first => {
                let second = dense(args, 1)?;
                same_dtype(first, second, 1)?;
                ([Some(0), Some(1)], Scalar(0), broadcast(first, second)?)
            }
            _ => {
                let message = format!("`{name}` takes two inputs, or one input and `scalar`");
                return Err(OpError::new(message));
            }
        };
        let arithmetic_ns = host_ns[usize::from(!is_float(dtype))];
        let cost = Cost::of_pass(args.inputs.iter().chain([&output]), arithmetic_ns);
        let in_place = args.inputs.iter().map(|input| *input == output).collect();
        Ok(Box::new(Self { function, operands, scalar, in_place, output, cost }))
    }
}

/// NumPy's rule. A named dimension matches only itself and 1, whatever its value turns out to be.
fn broadcast(first: &TensorType, second: &TensorType) -> Result<TensorType, OpError> {
    let is_longer = first.shape.len() >= second.shape.len();
    let (mut output, shorter) =
        if is_longer { (first.clone(), second) } else { (second.clone(), first) };
    for (dim, other) in output.shape.iter_mut().rev().zip(shorter.shape.iter().rev()) {
        if *dim == Dim::Fixed(1) {
            *dim = other.clone();
        } else if dim != other && *other != Dim::Fixed(1) {
            let message = format!(
                "{first} and {second} do not broadcast: counted from the last axis, {dim} meets \
                 {other}, but they must be equal or one must be 1"
            );
            return Err(OpError::input(1, message));
        }
    }
    Ok(output)
}

impl Op for Binary {
    fn outputs(&self) -> Vec<TensorType> {
        vec![self.output.clone()]
    }

    fn cost_us(&self, on_device: bool) -> f64 {
        self.cost.us(on_device)
    }

    fn works_in_place(&self, input: usize) -> bool {
        self.in_place.get(input) == Some(&true)
    }
}

#[test]
fn the_generated_header_is_current() {
    let mut cases = Vec::new();
    for (number, Function { device, .. }) in FUNCTIONS.iter().enumerate() {
        cases.push(format!("CASE({number}, {device})"));
    }
    crate::ops::headers::keep_current("binary_functions", "", &cases, &["binary"]);
}
