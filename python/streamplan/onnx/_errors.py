"""Why a model, or one try at it, is given up."""

from collections.abc import Iterable

from .._native import Error
from ._types import Named, Size


class ConversionError(Error):
    """A model that cannot be imported. `node` is the ONNX node at fault, if there is one."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.kind, self.node, self.iteration = "Graph", node, None


class Refusal(Exception):
    """What is wrong with the node in hand. The walk adds which node that is."""


class NotBuiltIn(Exception):
    """The built-ins cannot do this form of an operator, so it becomes an external node."""


class NeedsFixed(Exception):
    """These dimensions cannot stay named, so the import starts again with their values."""

    def __init__(self, sizes: Iterable[Size]) -> None:
        self.names = {size.name for size in sizes if isinstance(size, Named)}
        self.place = ""
        super().__init__(sorted(self.names))
