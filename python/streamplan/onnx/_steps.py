"""The built-ins that many operators are made of, with their shape rules."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from ._errors import NeedsFixed, Refusal
from ._graph import Graph, Tensor, constant
from ._types import FLOATS, Shape, Size, bound, named_in, shortest, written

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
COMMUTATIVE = ("add", "mul", "minimum", "maximum", "equal", "not_equal")


def require_equal(first: Size, second: Size, fault: str) -> None:
    if first != second:
        raise NeedsFixed([first, second]) if named_in([first, second]) else Refusal(fault)


def broadcast(*shapes: Shape) -> Shape:
    result: list[Size] = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [size for size in sizes if size != 1] or [1]
        for other in others:
            if other != first:
                listed = " and ".join(str(written(shape)) for shape in shapes)
                require_equal(first, other, f"the shapes {listed} do not broadcast")
        result.append(first)
    return tuple(reversed(result))


def as_scalar(tensor: Tensor, beside: Tensor) -> int | float | None:
    """The number that can stand for it as a parameter, if there is one."""
    if tensor.value is None or tensor.marks is not None or tensor.value.size != 1:
        return None
    if tensor.rank > beside.rank or tensor.dtype == "Bool":
        return None
    if tensor.dtype not in FLOATS:
        return int(tensor.value.item())
    number = float(tensor.value.item())
    if not math.isfinite(number):
        return None
    return number if tensor.dtype == "F64" else shortest(number)


def unary(graph: Graph, op: str, x: Tensor) -> Tensor:
    return graph.add(op, [x], x.dtype, x.shape)


def binary(graph: Graph, op: str, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype != b.dtype:
        raise Refusal(f"its operands are {a.dtype} and {b.dtype}, but must have one type")
    if (number := as_scalar(b, a)) is not None:
        return with_number(graph, op, a, number)
    if (number := as_scalar(a, b)) is not None:
        return with_number(graph, op, b, number, first=True)
    dtype = "Bool" if op in COMPARISONS else a.dtype
    return graph.add(op, [a, b], dtype, broadcast(a.shape, b.shape))


def with_number(graph: Graph, op: str, x: Tensor, number: float, first: bool = False) -> Tensor:
    order = {"scalar_first": True} if first and op not in COMMUTATIVE else {}
    dtype = "Bool" if op in COMPARISONS else x.dtype
    return graph.add(op, [x], dtype, x.shape, scalar=number, **order)


def where(graph: Graph, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    shape = broadcast(condition.shape, a.shape, b.shape)
    return graph.add("where", [condition, a, b], a.dtype, shape)


def cast(graph: Graph, x: Tensor, dtype: str) -> Tensor:
    return x if x.dtype == dtype else graph.add("cast", [x], dtype, x.shape, dtype=dtype)


def reshape(graph: Graph, x: Tensor, shape: Sequence[Size]) -> Tensor:
    """A named dimension must stay an axis of its own."""
    if x.shape == tuple(shape):
        return x
    before, after = Counter(named_in(x.shape)), Counter(named_in(shape))
    if before != after:
        raise NeedsFixed((before - after) + (after - before))
    if fixed_elements(x.shape) != fixed_elements(shape):
        raise Refusal(f"the elements of {written(x.shape)} do not fill {written(shape)}")
    return graph.add("reshape", [x], x.dtype, shape, shape=written(shape))


def fixed_elements(shape: Sequence[Size]) -> int:
    return math.prod(size for size in shape if isinstance(size, int))


def merged(sizes: Sequence[Size]) -> Size:
    """The size of the one axis that these make together."""
    if not named_in(sizes):
        return fixed_elements(sizes)
    first, *others = [size for size in sizes if size != 1]
    if others:
        raise NeedsFixed(sizes)
    return first


def count_up(graph: Graph, size: Size, dtype: str = "I64") -> Tensor:
    return graph.add("range", [], dtype, [size], count=written([size])[0], dtype=dtype)


def expand(graph: Graph, x: Tensor, shape: Sequence[Size]) -> Tensor:
    """Picks `x` by a condition that is always true, and has the axes that `x` lacks.

    That keeps every bit of every type, and fuses with the arithmetic around it.
    """
    shape = broadcast(x.shape, tuple(shape))
    own = (1,) * (len(shape) - x.rank) + x.shape
    condition = None
    for axis, size in enumerate(shape):
        if size != own[axis]:
            along = with_number(graph, "greater_equal", count_up(graph, size), 0)
            along = reshape(graph, along, [size] + [1] * (len(shape) - axis - 1))
            condition = along if condition is None else binary(graph, "and", condition, along)
    return reshape(graph, x if condition is None else where(graph, condition, x, x), shape)


def filled(graph: Graph, dtype: str, shape: Sequence[Size], number: float) -> Tensor:
    if named_in(shape):
        return expand(graph, constant(number, dtype), shape)
    return constant(np.full([bound(size) for size in shape], number), dtype)
