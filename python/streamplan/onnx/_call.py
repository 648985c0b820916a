"""One ONNX node with its inputs, as the code for its operator sees it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from onnx import NodeProto, helper

from ._errors import NeedsFixed, NotBuiltIn, Refusal
from ._graph import Graph, Tensor
from ._types import Named, Size


@dataclass
class Call:
    graph: Graph
    node: NodeProto
    #: The model's version of each domain.
    opsets: dict[str, int]
    #: None for an optional input that is left out.
    inputs: list[Tensor | None]

    @property
    def domain(self) -> str:
        return "" if self.node.domain == "ai.onnx" else self.node.domain

    @property
    def op(self) -> str:
        """Outside ONNX's own domain, the name has that domain before it."""
        return f"{self.domain}.{self.node.op_type}" if self.domain else self.node.op_type

    @property
    def opset(self) -> int:
        return self.opsets.get(self.domain, 1)

    @property
    def given(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def __getitem__(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise Refusal(f"its input {position} is missing")
        return tensor

    def attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.node.attribute:
            if attribute.name == name:
                return helper.get_attribute_value(attribute)
        return default

    def sizes(self, position: int, attribute: str = "") -> list[Size] | None:
        """The list that is this input, or in older opsets this attribute. None if neither is."""
        tensor = self.optional(position)
        if tensor is None:
            listed = self.attribute(attribute)
            return None if listed is None else list(listed)
        if tensor.shape == (0,):
            return []
        if tensor.value is None:
            if tensor.follows:
                raise NeedsFixed(tensor.follows)
            raise NotBuiltIn(f"`{tensor.name}` is known only when the model runs")
        sizes: list[Size] = [int(number) for number in tensor.value.flat]
        if tensor.marks is not None:
            for place, mark in enumerate(tensor.marks.flat):
                if mark:
                    sizes[place] = self.graph.named[mark - 1]
        return sizes

    def numbers(self, position: int, attribute: str = "") -> list[int] | None:
        """As `sizes`, where a named dimension will not do."""
        sizes = self.sizes(position, attribute)
        return None if sizes is None else fixed(sizes)


#: Adds the nodes that do an operator, and returns its outputs.
Lowering: TypeAlias = Callable[[Call], Tensor | Sequence[Tensor]]


def fixed(sizes: Iterable[Size]) -> list[int]:
    sizes = list(sizes)
    if any(isinstance(size, Named) for size in sizes):
        raise NeedsFixed(sizes)
    return [size for size in sizes if isinstance(size, int)]


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Refusal(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank
