"""The graph that is being made, whose tensors know their types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import helper

from ._errors import NeedsFixed, Refusal
from ._types import (
    ELEMENT_TYPES,
    Array,
    Named,
    Shape,
    Size,
    dtype_of,
    named_in,
    numpy_type,
)


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: Shape
    #: The model's name for it, if it has one. Names are made unique when the file is written.
    name: str = ""
    producer: "Node | None" = None
    #: Its elements, if they are known, with each named dimension at its bound.
    value: Array | None = None
    #: Set if some of those are named dimensions: each one's number in `Graph.named`, or else 0.
    marks: Array | None = None
    #: The dimensions that would make it a constant if they were fixed. None if it needs an input.
    follows: frozenset[Named] | None = None
    is_initializer: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.value is not None and self.marks is None


@dataclass(eq=False)
class Node:
    op: str
    inputs: list[Tensor]
    params: dict[str, Any]
    #: The name of the ONNX node that it does, or helps to do.
    origin: str
    outputs: list[Tensor] = field(default_factory=list)
    cost_us: float | None = None
    may_overwrite: Tensor | None = None

    @property
    def is_external(self) -> bool:
        return "." in self.op


@dataclass
class Graph:
    name: str
    backend: str
    external_backend: str
    #: Numbered from 1.
    named: list[Named] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    #: The ONNX node in hand.
    origin: str = ""

    def add(
        self, op: str, inputs: Sequence[Tensor], dtype: str, shape: Iterable[Size], /, **params: Any
    ) -> Tensor:
        """Adds a built-in node, whose result has this type."""
        result = Tensor(dtype, tuple(shape))
        needed = followed_by(inputs)
        result.follows = None if needed is None else needed.union(named_in(result.shape))
        self.add_node(Node(op, list(inputs), params, self.origin, [result]))
        return result

    def add_node(self, node: Node) -> None:
        for tensor in node.inputs + node.outputs:
            check_dtype(tensor.dtype)
            if tensor.marks is not None:
                raise NeedsFixed(tensor.follows or ())
        for tensor in node.outputs:
            tensor.producer = node
        self.nodes.append(node)

    def drop_unneeded(self) -> None:
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                kept.append(node)
        self.nodes = kept[::-1]

    def marked(self, value: Array, marks: Array) -> Tensor:
        """Known whole numbers, some of which stand for named dimensions."""
        tensor = constant(value)
        if marks.any():
            tensor.marks = marks
            tensor.follows = frozenset(self.named[mark - 1] for mark in marks.flat if mark)
        return tensor


def constant(value: Any, dtype: str | None = None) -> Tensor:
    array = np.asarray(value) if dtype is None else np.asarray(value).astype(numpy_type(dtype))
    is_text = array.dtype.kind in "OSU"
    dtype = "STRING" if is_text else dtype_of(helper.np_dtype_to_tensor_dtype(array.dtype))
    return Tensor(dtype, array.shape, value=array, follows=frozenset())


def followed_by(tensors: Iterable[Tensor]) -> frozenset[Named] | None:
    """The dimensions that would make all of them constants. None if no dimensions would."""
    names: frozenset[Named] = frozenset()
    for tensor in tensors:
        if tensor.follows is None:
            return None
        names |= tensor.follows
    return names


def check_dtype(dtype: str) -> None:
    if dtype not in ELEMENT_TYPES:
        raise Refusal(f"streamplan has no type {dtype}; it has {', '.join(ELEMENT_TYPES)}")
