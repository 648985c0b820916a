"""Operators that move elements, or only give them another shape."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from onnx import numpy_helper

from ._call import Call, Lowering, axis_of, fixed
from ._errors import NeedsFixed, NotBuiltIn, Refusal
from ._graph import Graph, Tensor, constant
from ._steps import count_up, expand, fixed_elements, merged, require_equal, reshape
from ._types import Named, Shape, Size, bound, named_in, written

MOST_CONCAT_INPUTS = 1024


def _with_axis(shape: Shape, axis: int, *sizes: Size) -> Shape:
    return shape[:axis] + sizes + shape[axis + 1 :]


def lower_reshape(call: Call) -> Tensor:
    x, sizes = call[0], call.sizes(1, "shape") or []
    if not call.attribute("allowzero", 0):
        sizes = [x.shape[axis] if size == 0 else size for axis, size in enumerate(sizes)]
    if -1 in sizes:
        stated = [size for size in sizes if size != -1]
        sizes[sizes.index(-1)] = _what_is_left(x.shape, stated)
    return reshape(call.graph, x, sizes)


def _what_is_left(shape: Shape, stated: list[Size]) -> Size:
    before, after = Counter(named_in(shape)), Counter(named_in(stated))
    if after - before:
        raise NeedsFixed((before - after) + (after - before))
    whole, part = fixed_elements(shape), fixed_elements(stated)
    if part == 0 or whole % part:
        if before - after:
            raise NeedsFixed(before - after)
        raise Refusal(f"{written(stated)} does not divide the elements of {written(shape)}")
    return merged([whole // part, *(before - after).elements()])


def flatten(call: Call) -> Tensor:
    x, axis = call[0], call.attribute("axis", 1)
    return reshape(call.graph, x, [merged(x.shape[:axis]), merged(x.shape[axis:])])


def squeeze(call: Call) -> Tensor:
    x, listed = call[0], call.numbers(1, "axes")
    if listed is None:
        listed = [axis for axis, size in enumerate(fixed(x.shape)) if size == 1]
    axes = [axis_of(axis, x.rank) for axis in listed]
    return reshape(call.graph, x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def unsqueeze(call: Call) -> Tensor:
    x, listed = call[0], call.numbers(1, "axes") or []
    shape = list(x.shape)
    for axis in sorted(axis_of(axis, x.rank + len(listed)) for axis in listed):
        shape.insert(axis, 1)
    return reshape(call.graph, x, shape)


def transpose(call: Call) -> Tensor:
    x = call[0]
    axes = [axis_of(axis, x.rank) for axis in call.attribute("perm", range(x.rank)[::-1])]
    if axes == sorted(axes):
        return x
    return call.graph.add("transpose", [x], x.dtype, [x.shape[axis] for axis in axes], axes=axes)


def concat(call: Call) -> Tensor:
    axis = axis_of(call.attribute("axis"), call[0].rank)
    parts = [part for part in call.given if part.shape[axis] != 0] or [call[0]]
    while len(parts) > 1:
        joined = _joined(call.graph, parts[:MOST_CONCAT_INPUTS], axis)
        parts = [joined, *parts[MOST_CONCAT_INPUTS:]]
    return parts[0]


def _joined(graph: Graph, parts: list[Tensor], axis: int) -> Tensor:
    shape = _with_axis(parts[0].shape, axis, sum(fixed(part.shape[axis] for part in parts)))
    for part in parts:
        for size, wanted in zip(_with_axis(part.shape, axis), _with_axis(shape, axis)):
            require_equal(size, wanted, f"its inputs differ along another axis than {axis}")
    return graph.add("concat", parts, parts[0].dtype, shape, axis=axis)


def _rows(graph: Graph, x: Tensor, axis: int, rows: range) -> Tensor:
    """`rows` lie within the axis, which is fixed."""
    if rows == range(bound(x.shape[axis])):
        return x
    if len(rows) < 2:
        rows = range(rows.start, rows.start + 1) if rows else range(0)
    end = rows.stop if rows.stop >= 0 else None
    step = rows.step if rows.step != 1 else None
    shape = _with_axis(x.shape, axis, len(rows))
    return graph.add("slice", [x], x.dtype, shape, axis=axis, start=rows.start, end=end, step=step)


def split(call: Call) -> list[Tensor]:
    x, count = call[0], len(call.node.output)
    axis = axis_of(call.attribute("axis", 0), x.rank)
    [size] = fixed([x.shape[axis]])
    lengths = call.numbers(1, "split")
    if not lengths:
        longest = -(-size // count)
        lengths = [max(0, min(longest, size - part * longest)) for part in range(count)]
    if sum(lengths) != size or min(lengths) < 0 or len(lengths) != count:
        raise Refusal(f"{size} rows cannot be split into {count} parts of {lengths}")
    parts, start = [], 0
    for length in lengths:
        parts.append(_rows(call.graph, x, axis, range(start, start + length)))
        start += length
    return parts


def lower_slice(call: Call) -> Tensor:
    x, starts, ends = call[0], call.numbers(1, "starts") or [], call.sizes(2, "ends") or []
    axes: Sequence[int] = call.numbers(3, "axes") or range(len(starts))
    steps = call.numbers(4) or [1] * len(starts)
    for listed, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = axis_of(listed, x.rank)
        size = x.shape[axis]
        if isinstance(size, Named) or isinstance(end, Named):
            x = _named_rows(call.graph, x, axis, start, end, step)
            continue
        start, end = (place + size if place < 0 else place for place in (start, end))
        if step > 0:
            start, end = min(max(start, 0), size), min(max(end, 0), size)
        else:
            start, end = min(max(start, 0), size - 1), min(max(end, -1), size - 1)
        x = _rows(call.graph, x, axis, range(start, end, step))
    return x


def _named_rows(graph: Graph, x: Tensor, axis: int, start: int, end: Size, step: int) -> Tensor:
    """The slices whose size is one number, or one name, whatever the dimensions are."""
    size = x.shape[axis]
    to_the_end = end == size or (isinstance(end, int) and end >= bound(size))
    if step == 1 and start == 0 and to_the_end:
        return x
    if step == 1 and start == 0 and isinstance(size, int) and isinstance(end, Named):
        if end.bound <= size:
            shape = _with_axis(x.shape, axis, end)
            return graph.add("slice", [x], x.dtype, shape, axis=axis, end=end.name)
    elif step == 1 and isinstance(size, Named):
        shape = _with_axis(x.shape, axis, 1)
        if start == 0 and end == 1:
            return graph.add("slice", [x], x.dtype, shape, axis=axis, start=0, end=1)
        if start == -1 and to_the_end:
            return graph.add("slice", [x], x.dtype, shape, axis=axis, start=-1)
    raise NeedsFixed([size, end])


def gather(call: Call) -> Tensor:
    graph, x, indices = call.graph, call[0], call[1]
    axis = axis_of(call.attribute("axis", 0), x.rank)
    size, shape = x.shape[axis], _with_axis(x.shape, axis, *indices.shape)
    if indices.is_constant and isinstance(size, int):
        listed = call.numbers(1) or []
        for index in listed:
            if not -size <= index < size:
                raise Refusal(f"index {index} is out of range for {size} rows")
        # A slice may be a view, and has no index to check when it runs.
        if len(listed) == 1:
            row = listed[0] % size
            return reshape(graph, _rows(graph, x, axis, range(row, row + 1)), shape)
    return graph.add("gather", [x, indices], x.dtype, shape, axis=axis)


def gather_nd(call: Call) -> Tensor:
    """With constant indices, as PyTorch writes attention's mask, it is a plain `gather`."""
    x, indices = call[0], call[1]
    if indices.follows:
        raise NeedsFixed(indices.follows)
    if indices.value is None or call.attribute("batch_dims", 0):
        raise NotBuiltIn("it depends on the data")
    depth = indices.value.shape[-1]
    sizes, rest = fixed(x.shape[:depth]), x.shape[depth:]
    places = np.where(indices.value < 0, indices.value + sizes, indices.value)
    if ((places < 0) | (places >= sizes)).any():
        raise Refusal(f"an index is out of range for {sizes}")
    rows = constant(np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), sizes), "I64")
    table = reshape(call.graph, x, [merged(sizes), *rest])
    return call.graph.add("gather", [table, rows], x.dtype, rows.shape + rest, axis=0)


def constant_of_shape(call: Call) -> Tensor:
    """It comes here only with a named dimension; otherwise it is a constant."""
    given = call.attribute("value")
    one = (
        constant(0, "F32") if given is None else constant(numpy_helper.to_array(given).reshape(()))
    )
    return expand(call.graph, one, call.sizes(0) or [])


def lower_range(call: Call) -> Tensor:
    """Likewise."""
    names = [name for tensor in call.given for name in tensor.follows or ()]
    if any(tensor.follows is None for tensor in call.given):
        raise NotBuiltIn("its limits are known only when the model runs")
    if call[1].marks is None or call.numbers(0) != [0] or call.numbers(2) != [1]:
        raise NeedsFixed(names)
    return count_up(call.graph, names[0], call[1].dtype)


LOWERINGS: dict[str, Lowering] = {
    "Reshape": lower_reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
    "Transpose": transpose,
    "Concat": concat,
    "Split": split,
    "Slice": lower_slice,
    "Expand": lambda call: expand(call.graph, call[0], call.sizes(1) or []),
    "Gather": gather,
    "GatherND": gather_nd,
    "ConstantOfShape": constant_of_shape,
    "Range": lower_range,
}

#: With the shape of its result, which a model may declare, each of these needs no second input.
BY_RESULT_SHAPE = {"Reshape": reshape, "Squeeze": reshape, "Unsqueeze": reshape, "Expand": expand}
