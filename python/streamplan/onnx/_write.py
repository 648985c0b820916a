"""Writes a graph as text, and its weights as safetensors."""

import base64
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _ron
from .._ron import Word
from ._graph import Graph, Node, Tensor
from ._types import FLOATS, Array, shortest, written

#: A constant of more elements is a weight, as is every initializer.
LARGEST_CONSTANT = 64
#: A product reads a weight fastest if its rows start on cache lines.
ALIGNMENT = 64
#: Both files start by naming this, which tells them from files that must not be replaced.
PRODUCER = "streamplan.onnx"


def printable(name: str) -> str:
    """A graph's names may have anything but control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", name)


class Namespace:
    def __init__(self, *reserved: str) -> None:
        self.taken, self.repeats = set(reserved), Counter[str]()

    def claim(self, wanted: str) -> str:
        name = wanted = printable(wanted) or "unnamed"
        while name in self.taken:
            self.repeats[wanted] += 1
            name = f"{wanted}_{self.repeats[wanted] + 1}"
        self.taken.add(name)
        return name


class Writer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        read = dict.fromkeys(tensor for node in graph.nodes for tensor in node.inputs)
        self.known = {tensor: tensor.value for tensor in read if tensor.value is not None}

        # Of the nodes that do one ONNX node, the last has its name.
        last = {node.origin: node for node in graph.nodes}
        names = Namespace()
        self.nodes = {node: names.claim(origin) for origin, node in last.items()}
        for node in graph.nodes:
            if node not in self.nodes:
                self.nodes[node] = names.claim(f"{node.origin}.{node.op}")

        names = Namespace()
        ends = dict.fromkeys(graph.inputs + graph.outputs)
        self.tensors = {tensor: names.claim(tensor.name) for tensor in ends}
        # Safetensors keeps this key for itself.
        names.taken.add("__metadata__")
        inner = [*self.known, *(tensor for node in graph.nodes for tensor in node.outputs)]
        for tensor in sorted(inner, key=lambda tensor: not tensor.name):
            if tensor not in self.tensors:
                fallback = self.nodes[tensor.producer] if tensor.producer else "constant"
                self.tensors[tensor] = names.claim(tensor.name or fallback)

    def weights(self) -> dict[str, Tensor]:
        return {self.tensors[tensor]: tensor for tensor in self.known if _is_weight(tensor)}

    def text(self, comment: str) -> str:
        graph = self.graph
        constants = [(it, value) for it, value in self.known.items() if not _is_weight(it)]
        sections: dict[str, list[Any]] = {
            "dims": [{"name": size.name, "max": size.bound} for size in graph.named],
            "inputs": [self.declaration(tensor) for tensor in graph.inputs],
            "weights": [self.declaration(tensor) for tensor in self.weights().values()],
            "constants": [self.declaration(it) | _elements(it, value) for it, value in constants],
            "nodes": [self.node(node) for node in graph.nodes],
            "outputs": [self.output(tensor) for tensor in graph.outputs],
        }
        lines = [f"// {comment}", "Graph(", f"    name: {_as_ron(printable(graph.name))},"]
        for section, rows in sections.items():
            if rows or section == "nodes":
                lines += [
                    f"    {section}: [",
                    *(f"        {_as_ron(it)}," for it in rows),
                    "    ],",
                ]
        return "\n".join([*lines, ")", ""])

    def declaration(self, tensor: Tensor) -> dict[str, Any]:
        name = self.tensors[tensor]
        return {"name": name, "dtype": Word(tensor.dtype), "shape": written(tensor.shape)}

    def node(self, node: Node) -> dict[str, Any]:
        graph, name = self.graph, self.nodes[node]
        outputs: list[dict[str, Any]] = [{"name": self.tensors[it]} for it in node.outputs]
        if node.is_external:
            outputs = [self.declaration(tensor) for tensor in node.outputs]
        if node.may_overwrite is not None:
            outputs[0]["may_overwrite"] = self.tensors[node.may_overwrite]
        return {
            "name": name,
            "op": printable(node.op),
            "backend": Word(graph.external_backend if node.is_external else graph.backend),
            "inputs": [self.tensors[tensor] for tensor in node.inputs] or None,
            "outputs": None if outputs == [{"name": name}] else outputs,
            "params": {key: it for key, it in node.params.items() if it is not None} or None,
            "cost_us": node.cost_us,
        }

    def output(self, tensor: Tensor) -> Any:
        name = self.tensors[tensor]
        # An input can be an output only on the other device.
        return name if tensor.producer else {"name": name, "device": Word("Gpu")}


def _as_ron(value: Any) -> str:
    def refuse(other: Any) -> None:
        raise TypeError(f"a graph file cannot hold {other!r}")

    return _ron.write(value, refuse)


def _is_weight(tensor: Tensor) -> bool:
    assert tensor.value is not None
    return tensor.value.size > (0 if tensor.is_initializer else LARGEST_CONSTANT)


def _elements(tensor: Tensor, value: Array) -> dict[str, Any]:
    if tensor.dtype not in FLOATS:
        return {"values": value.ravel().tolist()}
    numbers = value.astype(np.float64).ravel()
    if not np.isfinite(numbers).all():
        return {"base64": base64.b64encode(_little_endian(value)).decode()}
    return {"values": [it if tensor.dtype == "F64" else shortest(it) for it in numbers.tolist()]}


def _little_endian(value: Array) -> memoryview:
    words = np.ascontiguousarray(value).reshape(-1).view(f"u{value.itemsize}")
    return words.astype(f"<u{value.itemsize}", copy=False).view(np.uint8).data


def safetensors(weights: Mapping[str, Tensor]) -> Iterable[bytes | memoryview]:
    """The file's parts. The format allows no gaps, so sizes that keep the alignment go first."""
    values = {key: tensor.value for key, tensor in weights.items() if tensor.value is not None}
    keys = sorted(
        values, key=lambda key: (values[key].nbytes % ALIGNMENT > 0, -values[key].itemsize)
    )
    entries: dict[str, Any] = {"__metadata__": {"producer": PRODUCER}}
    offset = 0
    for key in keys:
        span = [offset, offset + values[key].nbytes]
        dtype = weights[key].dtype.upper()
        entries[key] = {"dtype": dtype, "shape": values[key].shape, "data_offsets": span}
        offset = span[1]
    header = json.dumps(entries).encode()
    header += b" " * (-(8 + len(header)) % ALIGNMENT)
    yield len(header).to_bytes(8, "little") + header
    for key in keys:
        yield _little_endian(values[key])


def is_foreign(path: Path) -> bool:
    """Whether it holds anything that no import has written."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        start = file.read(128)
    return bool(start) and PRODUCER.encode() not in start


def replace_file(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """A runtime that has mapped the old file keeps it, and a failure leaves it as it was."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(parts)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
