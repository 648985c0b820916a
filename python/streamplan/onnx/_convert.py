"""From a model to its files."""

import logging
import operator
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto

from .. import _native
from ._errors import ConversionError, NeedsFixed
from ._graph import Graph
from ._model import initializers, load, opsets, text
from ._patterns import simplify
from ._types import Named, Size
from ._walk import Walk
from ._write import PRODUCER, Writer, is_foreign, printable, replace_file, safetensors


@dataclass(frozen=True)
class Conversion:
    """What `convert` has written."""

    graph: Path
    #: None if the graph has no weights.
    weights: Path | None
    #: The operators to bind, such as "onnx.Conv", and how many nodes have each.
    externals: dict[str, int]
    #: The version of ONNX's operators by which their inputs and attributes are meant.
    opset: int
    #: The dimensions that each run sets, and their bounds.
    named: dict[str, int]
    #: The dimensions that could not stay named, and what needs each to be a number.
    fixed: dict[str, str]


def convert(
    model: ModelProto | str | os.PathLike[str],
    graph: str | os.PathLike[str],
    dims: Mapping[str, int] | None = None,
    *,
    fixed: bool = False,
    backend: str = "gpu",
    external_backend: str | None = None,
) -> Conversion:
    """Writes `model` as the graph file `graph`, and any weights beside it, as `.safetensors`.

    `dims` gives a value to each of the model's symbolic dimensions. One stays named, with that
    value as its bound, unless the model needs it to be a number or `fixed` is set. Nodes get
    `backend`: "gpu", which runs on the CPU where there is no GPU, or "cpu". External nodes get
    `external_backend`, if it is given.
    """
    path, sizes = Path(graph), _checked(dims or {})
    if path.is_dir():
        raise ConversionError(f"{path} is a folder; name the graph's file")
    weights_path = path.with_suffix(".safetensors")
    backends = [_backend(backend), _backend(external_backend or backend)]
    if path == weights_path:
        raise ConversionError(f"{path} is the name that the weights get; end the graph's in .ron")
    if isinstance(model, (str, os.PathLike)) and Path(model).resolve() == path.resolve():
        raise ConversionError(f"the graph would overwrite the model, {path}")

    proto = load(model)
    _warn_of_unknown(proto, sizes)
    name = text(proto.graph.name) or path.stem
    made, reasons = _translate(proto, sizes, fixed, lambda: Graph(name, backends[0], backends[1]))
    simplify(made)

    writer, opset = Writer(made), opsets(proto)[""]
    weights = writer.weights()
    try:
        source = writer.text(f"Imported from ONNX, opset {opset}, by {PRODUCER}.")
        _native.Graph.parse(source)
    except (_native.Error, ValueError) as error:
        node = error.node if isinstance(error, _native.Error) else None
        raise ConversionError(f"the model does not make a valid graph:\n{error}", node) from error
    try:
        # A model's own data often lies beside it under just such a name.
        if path.suffix != ".ron":
            _check_replaceable(path)
        if weights:
            _check_replaceable(weights_path)
            replace_file(weights_path, safetensors(weights))
        replace_file(path, [source.encode()])
    except OSError as error:
        raise ConversionError(f"cannot write {path}: {error.strerror}") from error

    externals = Counter(node.op for node in made.nodes if node.is_external)
    named = {size.name: size.bound for size in made.named}
    written = weights_path if weights else None
    return Conversion(path, written, dict(sorted(externals.items())), opset, named, reasons)


def _check_replaceable(path: Path) -> None:
    if is_foreign(path):
        advice = "give the graph another name, or remove that file"
        raise ConversionError(f"this would overwrite {path}, which no import wrote; {advice}")


def _backend(name: str) -> str:
    if name.lower() not in ("gpu", "cpu"):
        raise ValueError(f'a backend is "gpu" or "cpu", not {name!r}')
    return name.capitalize()


def _checked(dims: Mapping[str, int]) -> dict[str, int]:
    sizes = {name: operator.index(value) for name, value in dims.items()}
    for name, size in sizes.items():
        if not 0 <= size < 1 << 63:
            raise ConversionError(f"the dimension `{name}` cannot be {size}")
    return sizes


def _warn_of_unknown(model: ModelProto, dims: Mapping[str, int]) -> None:
    graph = model.graph
    declared = [*graph.input, *graph.value_info, *graph.output]
    names = {text(dim.dim_param) for it in declared for dim in it.type.tensor_type.shape.dim}
    tensors = {text(it.name) for it in declared}
    tensors.update(text(name) for node in graph.node for name in node.output)
    for name in dims:
        if name not in names and name.rpartition("_")[0] not in tensors:
            logging.getLogger("streamplan").warning("the model has no dimension `%s`", name)


def _translate(
    model: ModelProto, sizes: Mapping[str, int], fixed: bool, new_graph: Callable[[], Graph]
) -> tuple[Graph, dict[str, str]]:
    """Tries with every dimension named, and again whenever a node needs some of them fixed."""
    arrays = initializers(model.graph)
    reasons: dict[str, str] = {}
    while True:
        dims: dict[str, Size] = dict(sizes)
        for name, size in sizes.items():
            # A size of 1 broadcasts, which a name does not.
            if not fixed and size > 1 and name not in reasons and name == printable(name):
                dims[name] = Named(name, size)
        walk = Walk(model, dims, new_graph())
        try:
            walk.run(arrays)
        except NeedsFixed as needed:
            if not needed.names - reasons.keys():
                raise ConversionError(
                    f"{needed.place}: its constants cannot be evaluated"
                ) from None
            reasons.update(dict.fromkeys(sorted(needed.names), needed.place))
        else:
            walk.check_inputs()
            for warning in walk.warnings:
                logging.getLogger("streamplan").warning("%s", warning)
            return walk.graph, reasons
