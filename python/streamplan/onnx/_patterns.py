"""Finds what exporters spell out in several nodes, and one built-in does in a pass.

A rule looks back from a node, and rewrites that node alone. The nodes that it then no longer needs
are dropped afterwards, unless something else reads them.
"""

import math
from collections import Counter
from typing import Any

from ._algebra import fits_norm
from ._graph import Graph, Node, Tensor
from ._types import FLOATS


def simplify(graph: Graph) -> None:
    graph.drop_unneeded()
    readers = Counter(graph.outputs + [tensor for node in graph.nodes for tensor in node.inputs])
    for node in graph.nodes:
        if node.op == "reshape" and (earlier := _made_by(node.inputs[0], "reshape")):
            node.inputs = earlier.inputs
        elif node.op == "matmul":
            _take_scales(node)
            _take_transposes(node)
        elif node.op in ("add", "mul", "div") and node.outputs[0].dtype in FLOATS:
            _find_norm(node)
            _find_gelu(node)
            _join_earlier(node, readers)
    graph.drop_unneeded()


def _made_by(tensor: Tensor, op: str) -> Node | None:
    node = tensor.producer
    return node if node is not None and node.op == op else None


def _become(node: Node, op: str, inputs: list[Tensor], params: dict[str, Any]) -> None:
    node.op, node.inputs, node.params = op, inputs, params


def _factor(node: Node | None) -> float | None:
    """What it multiplies its one input by, if that is all that it does, and a moderate number."""
    if node is None or node.op not in ("mul", "div") or list(node.params) != ["scalar"]:
        return None
    number: float = node.params["scalar"]
    if node.outputs[0].dtype not in FLOATS or not 1e-3 < abs(number) < 1e3:
        return None
    return number if node.op == "mul" else 1 / number


def _unscaled(tensor: Tensor) -> tuple[Tensor, float]:
    factor = _factor(tensor.producer)
    return (tensor.producer.inputs[0], factor) if tensor.producer and factor else (tensor, 1)


def _take_scales(product: Node) -> None:
    (a, a_factor), (b, b_factor) = map(_unscaled, product.inputs)
    if [a, b] != product.inputs:
        product.inputs, product.params["scale"] = [a, b], a_factor * b_factor


def _take_transposes(product: Node) -> None:
    for position, param in enumerate(["transpose_a", "transpose_b"]):
        transpose = _made_by(product.inputs[position], "transpose")
        if transpose is None or param in product.params:
            continue
        axes = transpose.params["axes"]
        # Otherwise neither its rows nor its columns are contiguous, and a copy is faster.
        if len(axes) - 1 in axes[-2:]:
            product.inputs[position], product.params[param] = transpose.inputs[0], axes


def _join_earlier(node: Node, readers: Counter[Tensor]) -> None:
    """Gives a product its scale, and a normalization its weight and then its bias."""
    for position, tensor in enumerate(node.inputs):
        earlier = tensor.producer
        if earlier is None or readers[tensor] > 1:
            continue
        if earlier.op == "matmul" and "scale" not in earlier.params and (scale := _factor(node)):
            return _become(node, "matmul", earlier.inputs, {**earlier.params, "scale": scale})
        if earlier.op in ("layer_norm", "rms_norm") and len(node.inputs) == 2:
            other, taken = node.inputs[1 - position], len(earlier.inputs)
            is_weight = node.op == "mul" and taken == 1
            is_bias = node.op == "add" and taken == 2 and earlier.op == "layer_norm"
            if (is_weight or is_bias) and fits_norm(other, tensor, earlier.params["axis"]):
                return _become(node, earlier.op, [*earlier.inputs, other], earlier.params)


def _find_gelu(node: Node) -> None:
    """`x * (1 + erf(x / sqrt(2))) * 0.5`, with the factors in any order."""
    tensor, outer = _unscaled(node.outputs[0])
    product = _made_by(tensor, "mul")
    if product is None or len(product.inputs) != 2:
        return
    for first, second in (product.inputs, product.inputs[::-1]):
        step, inner = _unscaled(second)
        add = _made_by(step, "add")
        erf = _made_by(add.inputs[0], "erf") if add and add.params == {"scalar": 1} else None
        if erf is None:
            continue
        x, slope = _unscaled(erf.inputs[0])
        source, own = (x, 1) if first is x else _unscaled(first)
        # The model's constant has only its type's digits.
        digits = {"F64": 1e-15, "F32": 1e-7}.get(x.dtype, 1e-3)
        if source is x and outer * inner * own == 0.5 and abs(slope - math.sqrt(0.5)) < digits:
            return _become(node, "gelu", [x], {})


def _find_norm(node: Node) -> None:
    """`x / sqrt(mean(x^2) + epsilon)`, where `x` may be `y - mean(y)`."""
    for x, root in _as_quotient(node):
        sqrt = _made_by(root, "sqrt")
        add = sqrt and _made_by(sqrt.inputs[0], "add")
        if not add or not 0 <= add.params.get("scalar", -1) <= 1:
            continue
        squares, axis = _averaged(add.inputs[0])
        if squares is None or not _is_square(squares, x):
            continue
        params = {"axis": axis, "epsilon": add.params["scalar"]}
        sub = _made_by(x, "sub")
        if sub and len(sub.inputs) == 2 and _averaged(sub.inputs[1]) == (sub.inputs[0], axis):
            return _become(node, "layer_norm", [sub.inputs[0]], params)
        return _become(node, "rms_norm", [x], params)


def _as_quotient(node: Node) -> list[tuple[Tensor, Tensor]]:
    """The ways to read it as a dividend and a divisor."""
    if len(node.inputs) != 2 or node.op == "add":
        return []
    a, b = node.inputs
    if node.op == "div":
        return [(a, b)]
    found = []
    for x, factor in [(a, b), (b, a)]:
        inverse = _made_by(factor, "div")
        if inverse and inverse.params == {"scalar": 1, "scalar_first": True}:
            found.append((x, inverse.inputs[0]))
    return found


def _averaged(tensor: Tensor) -> tuple[Tensor | None, int]:
    """If it is a mean over the last axes, which it keeps: of what, and from which axis on."""
    mean = _made_by(tensor, "mean")
    if mean and mean.params["keep_dims"]:
        axes = mean.params["axes"]
        if axes == list(range(axes[0], tensor.rank)):
            return mean.inputs[0], axes[0]
    return None, 0


def _is_square(tensor: Tensor, x: Tensor) -> bool:
    if power := _made_by(tensor, "pow"):
        return power.inputs == [x] and power.params == {"scalar": 2}
    product = _made_by(tensor, "mul")
    return product is not None and product.inputs == [x, x]
