"""Operators that work element by element."""

import math
from functools import partial, reduce

from ._call import Call, Lowering
from ._graph import Graph, Tensor, constant
from ._steps import as_scalar, binary, cast, reshape, unary, where, with_number
from ._types import FLOATS, SIGNED, dtype_of

OF_ONE = ["Neg", "Abs", "Relu", "Not", "Sqrt", "Exp", "Log", "Tanh", "Sigmoid", "Sin", "Cos"]
OF_ONE += ["Floor", "Ceil", "Round"]
OF_SEVERAL = {
    "Add": "add",
    "Sub": "sub",
    "Mul": "mul",
    "Min": "minimum",
    "Max": "maximum",
    "Equal": "equal",
    "Less": "less",
    "Greater": "greater",
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
    "And": "and",
    "Or": "or",
}


def of_one(call: Call) -> Tensor:
    return unary(call.graph, call.op.lower(), call[0])


def of_several(call: Call) -> Tensor:
    return reduce(partial(binary, call.graph, OF_SEVERAL[call.op]), call.given)


def erf(call: Call) -> Tensor:
    graph, x = call.graph, call[0]
    real = x if x.dtype in FLOATS else cast(graph, x, "F64")
    return cast(graph, unary(graph, "erf", real), x.dtype)


def div(call: Call) -> Tensor:
    graph, a, b = call.graph, call[0], call[1]
    quotient = binary(graph, "div", a, b)
    if a.dtype not in SIGNED:
        return quotient
    # Ours rounds down, and ONNX's towards 0: one more, where it is negative and not exact.
    is_inexact = binary(graph, "not_equal", binary(graph, "mul", quotient, b), a)
    is_low = binary(graph, "and", is_inexact, with_number(graph, "less", quotient, 0))
    return binary(graph, "add", quotient, cast(graph, is_low, a.dtype))


def power(call: Call) -> Tensor:
    """The exponent may have another type than the base, whose type the result has."""
    graph, base, exponent = call.graph, call[0], call[1]
    if base.dtype == exponent.dtype:
        return binary(graph, "pow", base, exponent)
    number = as_scalar(exponent, base)
    # F32 holds these exponents well enough to tell odd from even.
    if base.dtype in FLOATS and number is not None and abs(number) < 1 << 24:
        return with_number(graph, "pow", base, number)
    wide = "F64" if base.dtype in FLOATS or exponent.dtype in FLOATS else "I64"
    result = binary(graph, "pow", cast(graph, base, wide), cast(graph, exponent, wide))
    return cast(graph, result, base.dtype)


def gelu(call: Call) -> Tensor:
    graph, dtype = call.graph, call[0].dtype
    if call.attribute("approximate", b"none") != b"tanh":
        return unary(graph, "gelu", call[0])
    # Halves would be rounded after each node, and `1 + tanh` cancels.
    x = cast(graph, call[0], "F64" if dtype == "F64" else "F32")
    inner = with_number(graph, "mul", binary(graph, "mul", x, x), 0.044715)
    inner = binary(graph, "mul", with_number(graph, "add", inner, 1), x)
    step = unary(graph, "tanh", with_number(graph, "mul", inner, math.sqrt(2 / math.pi)))
    share = with_number(graph, "mul", with_number(graph, "add", step, 1), 0.5)
    return cast(graph, binary(graph, "mul", x, share), dtype)


def clip(call: Call) -> Tensor:
    """Where the limits cross, the upper one wins."""
    x = call[0]
    for position, name, op in [(1, "min", "maximum"), (2, "max", "minimum")]:
        limit = call.optional(position)
        if limit is None and call.attribute(name) is not None:
            limit = constant(call.attribute(name), x.dtype)
        if limit is not None:
            x = binary(call.graph, op, x, _at_most_rank(call.graph, limit, x.rank))
    return x


def _at_most_rank(graph: Graph, limit: Tensor, rank: int) -> Tensor:
    """Some exporters give a limit the shape `[1]`."""
    return limit if limit.rank <= rank else reshape(graph, limit, [])


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(OF_ONE, of_one),
    **dict.fromkeys(OF_SEVERAL, of_several),
    "Erf": erf,
    "Div": div,
    "Pow": power,
    "Gelu": gelu,
    "Clip": clip,
    "IsNaN": lambda call: binary(call.graph, "not_equal", call[0], call[0]),
    "Reciprocal": lambda call: with_number(call.graph, "div", call[0], 1, first=True),
    "Where": lambda call: where(call.graph, call[0], call[1], call[2]),
    "Cast": lambda call: cast(call.graph, call[0], dtype_of(call.attribute("to"))),
    "CastLike": lambda call: cast(call.graph, call[0], call[1].dtype),
}
