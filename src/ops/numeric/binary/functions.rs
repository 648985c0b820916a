//! The functions of two elements. An entry here is the whole operator.

use super::{Function, SCALAR, SCALAR_FIRST, on_pairs};
use crate::ops::numeric::lane::{Lane, maximum, minimum};

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "add",
        summary: "Adds, element by element.",
        host: on_pairs!(Lane::add),
        device: "add(a, b)",
        ..Function::BASE
    },
    Function {
        name: "sub",
        summary: "Subtracts, element by element.",
        params: &[SCALAR, SCALAR_FIRST],
        host: on_pairs!(Lane::sub),
        device: "wrapping(a) - wrapping(b)",
        ..Function::BASE
    },
    Function {
        name: "mul",
        summary: "Multiplies, element by element.",
        host: on_pairs!(Lane::mul),
        device: "wrapping(a) * wrapping(b)",
        ..Function::BASE
    },
    Function {
        name: "div",
        summary: "Divides, element by element. Integers round down, and give 0 for a zero divisor.",
        params: &[SCALAR, SCALAR_FIRST],
        host: on_pairs!(Lane::div),
        device: "divide(a, b)",
        host_ns: [0.0, 2.0],
        ..Function::BASE
    },
    Function {
        name: "minimum",
        summary: "The lesser of each pair of elements; for Bool, `and`.",
        takes_bool: true,
        host: on_pairs!(minimum),
        device: "minimum(a, b)",
        ..Function::BASE
    },
    Function {
        name: "maximum",
        summary: "The greater of each pair of elements; for Bool, `or`.",
        takes_bool: true,
        host: on_pairs!(maximum),
        device: "maximum(a, b)",
        ..Function::BASE
    },
];
