"""Reads a model, and brings it into the form that the walk expects."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    external_data_helper,
    inliner,
    numpy_helper,
    version_converter,
)
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from ._errors import ConversionError
from ._types import Array

#: Before this, operators broadcast by rules of their own.
OLDEST_OPSET = 7
ONNX_ERRORS = (ValidationError, InferenceError, RuntimeError, ValueError, TypeError)


def load(source: ModelProto | str | os.PathLike[str]) -> ModelProto:
    """The model without functions, in an opset that we know. `source` is left as it is."""
    if isinstance(source, ModelProto):
        return _normalized(source, "the model")
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"a model is a ModelProto or a path, not {type(source).__name__}")
    path = Path(source)
    try:
        # External data comes last, since `onnx` cannot convert a model of over 2 GiB.
        model = _normalized(onnx.load(path, "protobuf", load_external_data=False), str(path))
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except OSError as error:
        raise ConversionError(f"cannot read {error.filename or path}: {error.strerror}") from error
    except DecodeError as error:
        raise ConversionError(f"{path} is not an ONNX model: {error}") from error
    except ONNX_ERRORS as error:
        raise ConversionError(f"cannot read {path}: {error}") from error
    return model


def _normalized(model: ModelProto, name: str) -> ModelProto:
    if not model.graph.output:
        raise ConversionError(f"{name} has no graph with outputs; is it an ONNX model?")
    version, newest = opsets(model)[""], onnx.defs.onnx_opset_version()
    if version > newest:
        message = f"{name} has opset {version}, and onnx {onnx.__version__} knows only {newest}"
        raise ConversionError(f"{message}; upgrade that package")
    try:
        if model.functions:
            model = inliner.inline_local_functions(model, convert_version=True)
        if version < OLDEST_OPSET:
            model = version_converter.convert_version(model, OLDEST_OPSET)
    except (version_converter.ConvertError, *ONNX_ERRORS) as error:
        task = f"inline its functions and bring it to opset {max(version, OLDEST_OPSET)}"
        raise ConversionError(f"{name}: onnx cannot {task}: {error}") from error
    return model


def opsets(model: ModelProto) -> dict[str, int]:
    versions = {entry.domain: entry.version for entry in model.opset_import}
    # A model that names none is of the first opset, unless it has only other domains' operators.
    own = versions.pop("ai.onnx", OLDEST_OPSET if versions else 1)
    return {"": own, **versions}


def text(name: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8."""
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else name


def initializers(graph: GraphProto) -> dict[str, Array]:
    arrays = {sparse.values.name: dense(sparse) for sparse in graph.sparse_initializer}
    for tensor in graph.initializer:
        place = f"initializer `{text(tensor.name)}`"
        if external_data_helper.uses_external_data(tensor):
            raise ConversionError(f"{place} is in another file; give the model's path")
        try:
            arrays[tensor.name] = numpy_helper.to_array(tensor)
        except (KeyError, *ONNX_ERRORS) as error:
            raise ConversionError(f"{place} is damaged: {error}") from error
    return arrays


def dense(sparse: SparseTensorProto) -> Array:
    values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    array = np.zeros(tuple(sparse.dims), values.dtype)
    if indices.ndim == 1:
        array.flat[indices] = values
    else:
        array[tuple(indices.T)] = values
    return array


def subgraphs(node: NodeProto) -> list[GraphProto]:
    single = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return single + [graph for attribute in node.attribute for graph in attribute.graphs]


def _reads(node: NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        yield from (output.name for output in graph.output)
        for inner in graph.node:
            yield from _reads(inner)


def needed_nodes(graph: GraphProto) -> list[NodeProto]:
    """Those that the outputs need, in the file's order as far as that is topological."""
    nodes = list(graph.node)
    makers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    before = [[makers[name] for name in _reads(node) if name in makers] for node in nodes]

    needed: set[int] = set()
    stack = [makers[output.name] for output in graph.output if output.name in makers]
    while stack:
        place = stack.pop()
        if place not in needed:
            needed.add(place)
            stack += before[place]

    order: dict[int, None] = {}
    entered: set[int] = set()
    stack = sorted(needed, reverse=True)
    while stack:
        if stack[-1] in entered:
            order.setdefault(stack.pop())
        else:
            entered.add(stack[-1])
            stack += [place for place in before[stack[-1]] if place not in entered]
    return [nodes[place] for place in order]
