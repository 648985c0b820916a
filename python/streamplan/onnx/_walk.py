"""Goes through a model's nodes. Each is folded, or becomes built-ins or an external node."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TypeProto

from . import _algebra, _elementwise, _layout
from ._call import Call
from ._errors import ConversionError, NeedsFixed, NotBuiltIn, Refusal
from ._external import add_external, drop_unread_outputs
from ._fold import RANDOM, fold
from ._graph import Graph, Tensor, check_dtype, constant, followed_by
from ._model import initializers, needed_nodes, opsets, subgraphs, text
from ._shapes import PartialType, flags, infer, result_types
from ._types import Array, Named, Size, named_in, written

LOWERINGS = _elementwise.LOWERINGS | _layout.LOWERINGS | _algebra.LOWERINGS


@contextmanager
def _blaming(place: str, node: str | None = None) -> Iterator[None]:
    try:
        yield
    except NeedsFixed as needed:
        needed.place = needed.place or place
        raise
    except Refusal as refusal:
        raise ConversionError(f"{place}: {refusal}", node) from refusal.__cause__
    except (IndexError, KeyError, TypeError, ValueError, MemoryError) as error:
        # ONNX's inference lets some malformed nodes through.
        raise ConversionError(f"{place} is malformed: {error!r}", node) from error


class Walk:
    """One try at a model, in which each of `dims` is a number or a name."""

    def __init__(self, model: ModelProto, dims: Mapping[str, Size], graph: Graph) -> None:
        self.model, self.dims, self.graph = model, dims, graph
        self.opsets = opsets(model)
        self.tensors: dict[str, Tensor] = {}
        self.declared: dict[str, TypeProto] = {}
        self.read: set[str] = set()
        self.warnings: list[str] = []

    def run(self, arrays: Mapping[str, Array]) -> None:
        """`arrays` are the initializers."""
        self.add_inputs(arrays)
        self.add_nodes(self.model.graph, arrays)
        for name in dict.fromkeys(output.name for output in self.model.graph.output):
            with _blaming(f"output `{text(name)}`"):
                self.add_output(name)

    def add_inputs(self, arrays: Mapping[str, Array]) -> None:
        lacking: dict[str, list[str]] = {}
        for declared in self.model.graph.input:
            if declared.name in arrays:
                continue
            name = text(declared.name)
            with _blaming(f"input `{name}`"):
                known = PartialType.of(declared.type, self.dims)
                if known.dtype is None or known.shape is None:
                    raise Refusal("the model must declare its type and its axes")
            known.complete(name, self.dims)
            if known.missing:
                lacking[name] = known.missing
            self.tensors[declared.name] = Tensor(known.dtype, tuple(known.sizes), name)
            self.graph.inputs.append(self.tensors[declared.name])
        if lacking:
            raise self.lacking_dims(lacking)
        sizes = [size for tensor in self.graph.inputs for size in named_in(tensor.shape)]
        self.graph.named = list(dict.fromkeys(sizes))
        # A dimension that no input has could not be set by a run.
        self.dims = {
            name: size.bound if isinstance(size, Named) and size not in sizes else size
            for name, size in self.dims.items()
        }

    def lacking_dims(self, lacking: dict[str, list[str]]) -> ConversionError:
        name = next(iter(lacking))
        reader = self.first_reader(name)
        place = f"input `{name}`" + (f", which node `{reader}` reads," if reader else "")
        wanted = flags([dim for dims in lacking.values() for dim in dims])
        message = f"the shape of {place} has the dimension `{lacking[name][0]}`; give {wanted}"
        return ConversionError(message, reader)

    def first_reader(self, name: str) -> str | None:
        readers = (node for node in self.model.graph.node if name in map(text, node.input))
        return next(map(_name_of, readers), None)

    def add_nodes(self, body: GraphProto, arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            self.tensors[name] = constant(array)
            self.tensors[name].name, self.tensors[name].is_initializer = text(name), True
        self.declared.update((info.name, info.type) for info in [*body.value_info, *body.output])
        nodes = needed_nodes(body)
        self.read.update(output.name for output in body.output)
        self.read.update(name for node in nodes for name in node.input if name)
        if any(map(subgraphs, nodes)):
            self.read.update(name for node in nodes for name in node.output if name)
        for node in nodes:
            with _blaming(f"node `{_name_of(node)}` ({text(node.op_type)})", _name_of(node)):
                self.add_node(node)

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise Refusal(
                f"`{text(name)}` is no input or initializer, and no earlier node makes it"
            )
        return self.tensors[name]

    def add_node(self, node: NodeProto) -> None:
        inputs = [self.tensor(name) if name else None for name in node.input]
        call = Call(self.graph, node, self.opsets, inputs)
        self.graph.origin = _name_of(node)
        results = self.branch(call) if subgraphs(node) else fold(call) or self.lower(call)
        for name, tensor in zip(node.output, results):
            if name and tensor is not None:
                tensor.name = tensor.name or text(name)
                self.tensors[name] = tensor

    def branch(self, call: Call) -> list[Tensor]:
        """Of all control flow, only an `If` that the shapes decide has a static graph."""
        if call.op == "If" and call[0].follows:
            raise NeedsFixed(call[0].follows)
        if call.op != "If" or call[0].value is None:
            raise Refusal("control flow cannot be imported, since a plan is one static graph")
        body = call.attribute("then_branch" if call[0].value.item() else "else_branch")
        self.add_nodes(body, initializers(body))
        return [self.tensor(output.name) for output in body.output]

    def lower(self, call: Call) -> Sequence[Tensor | None]:
        if call.op == "Size":
            raise NeedsFixed(call[0].shape)
        if call.op not in LOWERINGS:
            is_known = onnx.defs.has(text(call.node.op_type), text(call.domain))
            cause = "it depends on the data, or onnx has no rule for it"
            return self.external(call, cause if is_known else "the operator is not ONNX's")
        infer(call)
        try:
            results = LOWERINGS[call.op](call)
        except NotBuiltIn as reason:
            if call.op not in _layout.BY_RESULT_SHAPE:
                return self.external(call, str(reason))
            [result] = result_types(call, self.declared, self.dims, str(reason))
            assert result is not None
            self.warnings.append(
                f"node `{_name_of(call.node)}` ({call.op}) always gives the declared shape, "
                f"{written(result.shape)}, since {reason}"
            )
            results = _layout.BY_RESULT_SHAPE[call.op](self.graph, call[0], result.shape)
        return [results] if isinstance(results, Tensor) else results

    def external(self, call: Call, cause: str) -> list[Tensor | None]:
        # A constant is better than a name: the user would have to bind the node.
        if (names := followed_by(call.given)) and call.op not in RANDOM:
            raise NeedsFixed(names)
        for tensor in call.given:
            check_dtype(tensor.dtype)
            if tensor.marks is not None:
                raise NeedsFixed(tensor.follows or ())
        node = NodeProto()
        node.CopyFrom(call.node)
        call.node = node
        drop_unread_outputs(call, self.read)
        results = result_types(call, self.declared, self.dims, cause)
        add_external(call, results)
        return results

    def add_output(self, name: str) -> None:
        tensor, graph = self.tensor(name), self.graph
        check_dtype(tensor.dtype)
        is_own_input = tensor in graph.inputs and tensor.name == text(name)
        if not is_own_input and (tensor.producer is None or tensor in graph.outputs):
            graph.origin = text(name)
            tensor = graph.add("copy", [tensor], tensor.dtype, tensor.shape)
        tensor.name = text(name)
        graph.outputs.append(tensor)

    def check_inputs(self) -> None:
        """Refuses an input of a type that we lack, if no node has."""
        for tensor in self.graph.inputs:
            with _blaming(f"input `{tensor.name}`", self.first_reader(tensor.name)):
                check_dtype(tensor.dtype)


def _name_of(node: NodeProto) -> str:
    return text(node.name or next(filter(None, node.output), node.op_type))
