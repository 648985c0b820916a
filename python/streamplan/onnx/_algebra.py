"""Products, normalizations and reductions."""

import math
from collections.abc import Sequence

import numpy as np

from ._call import Call, Lowering, axis_of
from ._errors import Refusal
from ._graph import Graph, Tensor
from ._steps import (
    binary,
    broadcast,
    cast,
    filled,
    merged,
    require_equal,
    reshape,
    unary,
    with_number,
)
from ._types import FLOATS, Shape, numpy_type, shortest, written

#: For the types that products and reductions do not take.
WIDER = {"I8": "I32", "I16": "I32", "U16": "I32", "U32": "I64"}
REDUCTIONS = {"ReduceSum": "sum", "ReduceMean": "mean", "ReduceMax": "max", "ReduceMin": "min"}


def _widened(graph: Graph, x: Tensor) -> Tensor:
    return cast(graph, x, WIDER.get(x.dtype, x.dtype))


def _product(
    graph: Graph, a: Tensor, b: Tensor, transposed: Sequence[bool] = (False, False)
) -> Tensor:
    left, right = (
        (*x.shape[:-2], x.shape[-1], x.shape[-2]) if turn else x.shape
        for x, turn in zip((a, b), transposed)
    )
    rows, columns = left[-2:-1], right[-1:] if b.rank > 1 else ()
    fault = f"{written(left)} and {written(right)} do not multiply"
    require_equal(left[-1], right[-2:][0], fault)
    shape = broadcast(left[:-2], right[:-2]) + rows + columns
    params = {name: True for name, turn in zip(["transpose_a", "transpose_b"], transposed) if turn}
    operands = [_widened(graph, a), _widened(graph, b)]
    return cast(graph, graph.add("matmul", operands, operands[0].dtype, shape, **params), a.dtype)


def gemm(call: Call) -> Tensor:
    graph, addend = call.graph, call.optional(2)
    alpha, beta = call.attribute("alpha", 1.0), call.attribute("beta", 1.0)
    transposed = [call.attribute("transA", 0) and call[0].rank > 1, call.attribute("transB", 0)]
    result = _product(graph, call[0], call[1], transposed)
    dtype = result.dtype
    if dtype not in FLOATS and (alpha != 1 or beta not in (0, 1)):
        result = cast(graph, result, "F64")
    if alpha != 1:
        result = with_number(graph, "mul", result, alpha)
    if addend is not None and beta != 0:
        addend = cast(graph, addend, result.dtype)
        addend = addend if beta == 1 else with_number(graph, "mul", addend, beta)
        result = binary(graph, "add", result, addend)
    return cast(graph, result, dtype)


def softmax(call: Call) -> Tensor:
    graph, x = call.graph, call[0]
    axis = axis_of(call.attribute("axis", -1 if call.opset >= 13 else 1), x.rank)
    # Older opsets take the later axes with it.
    shape = x.shape if call.opset >= 13 else (*x.shape[:axis], merged(x.shape[axis:]))
    result = graph.add("softmax", [reshape(graph, x, shape)], x.dtype, shape, axis=axis)
    return reshape(graph, result, x.shape)


def fits_norm(factor: Tensor, x: Tensor, axis: int) -> bool:
    """Whether `layer_norm` and `rms_norm` take it as a weight or a bias."""
    padded = (1,) * (x.rank - factor.rank) + factor.shape
    return factor.dtype == x.dtype and padded == (1,) * axis + x.shape[axis:]


def _normalized(call: Call, op: str, dtype: str) -> Tensor:
    """Scales and shifts in `dtype`, in the same node as far as the built-in can."""
    graph, x = call.graph, call[0]
    axis = axis_of(call.attribute("axis", -1), x.rank)
    inputs, rest = [x], list(zip(["mul", "add"], call.given[1:]))
    while rest and fits_norm(rest[0][1], x, axis):
        inputs.append(rest.pop(0)[1])
    epsilon = shortest(call.attribute("epsilon", 1e-5))
    result = cast(graph, graph.add(op, inputs, x.dtype, x.shape, axis=axis, epsilon=epsilon), dtype)
    for step, operand in rest:
        result = binary(graph, step, result, operand)
    return result


def layer_normalization(call: Call) -> list[Tensor]:
    graph = call.graph
    result = _normalized(call, "layer_norm", call[0].dtype)
    if len(call.node.output) == 1:
        return [result]
    x = cast(graph, call[0], "F32")
    axes = list(range(axis_of(call.attribute("axis", -1), x.rank), x.rank))
    mean = _reduced(graph, "mean", x, axes, keep=True)
    centred = binary(graph, "sub", x, mean)
    variance = _reduced(graph, "mean", binary(graph, "mul", centred, centred), axes, keep=True)
    variance = with_number(graph, "add", variance, shortest(call.attribute("epsilon", 1e-5)))
    stash = "BF16" if call.attribute("stash_type") == 16 else "F32"
    return [result, cast(graph, mean, stash), cast(graph, unary(graph, "rsqrt", variance), stash)]


def _without(shape: Shape, axes: Sequence[int], keep: bool) -> Shape:
    if keep:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _reduced(graph: Graph, op: str, x: Tensor, axes: list[int], keep: bool) -> Tensor:
    wide = _widened(graph, x)
    dtype = wide.dtype if x.dtype in FLOATS else {"sum": "I64", "mean": "F64"}.get(op, wide.dtype)
    shape = _without(x.shape, axes, keep)
    result = graph.add(op, [wide], dtype, shape, axes=axes, keep_dims=keep or None)
    return cast(graph, result, x.dtype)


def reduction(call: Call) -> Tensor:
    x, op, keep = call[0], REDUCTIONS[call.op], bool(call.attribute("keepdims", 1))
    axes = sorted({axis_of(axis, x.rank) for axis in call.numbers(1, "axes") or []})
    if not axes and not call.attribute("noop_with_empty_axes", 0):
        axes = list(range(x.rank))
    if not axes:
        return x
    if op in ("min", "max") and any(x.shape[axis] == 0 for axis in axes):
        least, greatest = _extremes(x.dtype)
        shape = _without(x.shape, axes, keep)
        return filled(call.graph, x.dtype, shape, greatest if op == "min" else least)
    return _reduced(call.graph, op, x, axes, keep)


def _extremes(dtype: str) -> tuple[float, float]:
    if dtype in FLOATS:
        return -math.inf, math.inf
    if dtype == "Bool":
        return False, True
    limits = np.iinfo(numpy_type(dtype))
    return limits.min, limits.max


def arg_max(call: Call) -> Tensor:
    x, keep = _widened(call.graph, call[0]), bool(call.attribute("keepdims", 1))
    axis = axis_of(call.attribute("axis", 0), x.rank)
    if x.shape[axis] == 0:
        raise Refusal(f"axis {axis} is empty, so it has no greatest element")
    last = bool(call.attribute("select_last_index", 0))
    params = {"axis": axis, "keep_dims": keep or None, "last": last or None}
    return call.graph.add("argmax", [x], "I64", _without(x.shape, [axis], keep), **params)


LOWERINGS: dict[str, Lowering] = {
    "MatMul": lambda call: _product(call.graph, call[0], call[1]),
    "Gemm": gemm,
    "Softmax": softmax,
    "LayerNormalization": layer_normalization,
    "RMSNormalization": lambda call: _normalized(call, "rms_norm", call[1].dtype),
    **dict.fromkeys(REDUCTIONS, reduction),
    "ArgMax": arg_max,
}
