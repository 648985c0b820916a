"""The types of inputs and of external nodes' outputs: from ONNX's inference, and declarations."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import onnx
from onnx import NodeProto, TypeProto, helper, numpy_helper, shape_inference

from ._call import Call
from ._errors import NeedsFixed, Refusal
from ._graph import Tensor, check_dtype
from ._model import text
from ._types import Named, Size, bound, dtype_of, element_type, named_in

#: Inference reads the values of sizes, scales and pads, but never those of a weight.
LARGEST_READ = 1024
SCALE_EACH_AXIS = ("Resize", "Upsample", "Tile")


@dataclass
class PartialType:
    """A tensor's type, as far as it is known. Text in the shape is a dimension without a value."""

    dtype: str | None = None
    shape: list[Size | str | None] | None = None

    @staticmethod
    def of(proto: TypeProto | None, dims: Mapping[str, Size]) -> "PartialType":
        kind = None if proto is None else proto.WhichOneof("value")
        if proto is None or kind is None:
            return PartialType()
        if kind != "tensor_type":
            raise Refusal(f"streamplan has only tensors, and no {kind.replace('_', ' ')}")
        tensor = proto.tensor_type
        known = PartialType(dtype_of(tensor.elem_type) if tensor.elem_type else None)
        if tensor.HasField("shape"):
            known.shape = []
            for dim in tensor.shape.dim:
                if dim.HasField("dim_value") and dim.dim_value >= 0:
                    known.shape.append(dim.dim_value)
                else:
                    name = text(dim.dim_param)
                    known.shape.append(dims.get(name, name) if name not in ("", "?") else None)
        return known

    @property
    def sizes(self) -> list[Size]:
        return [size for size in self.shape or [] if isinstance(size, (int, Named))]

    @property
    def bounds(self) -> list[int]:
        return [bound(size) for size in self.sizes]

    @property
    def has_shape(self) -> bool:
        return self.shape is not None and len(self.sizes) == len(self.shape)

    def complete(self, name: str, dims: Mapping[str, Size]) -> None:
        """Calls each axis that has neither a size nor a name `NAME_AXIS`."""
        for axis, size in enumerate(self.shape or []):
            if size is None and self.shape is not None:
                self.shape[axis] = dims.get(f"{name}_{axis}", f"{name}_{axis}")

    @property
    def missing(self) -> list[str]:
        return [size for size in self.shape or [] if isinstance(size, str)]


def flags(names: list[str]) -> str:
    return " ".join(f"--dim {shlex.quote(f'{name}=N')}" for name in dict.fromkeys(names))


def infer(call: Call, stand_in: Callable[[Named], int | str] = bound) -> list[TypeProto | None]:
    """The outputs' types, where the inputs have `stand_in` of each named dimension.

    It refuses a node that breaks its operator's rules, and knows nothing of a custom operator.
    """
    try:
        schema = onnx.defs.get_schema(call.node.op_type, call.opset, call.domain)
    except onnx.defs.SchemaError:
        return [None] * len(call.node.output)
    node = NodeProto()
    node.CopyFrom(call.node)
    node.domain = call.domain
    node.input[:] = ["" if it is None else f"in{place}" for place, it in enumerate(call.inputs)]
    node.output[:] = [name and f"out{place}" for place, name in enumerate(map(text, node.output))]
    types, values = {"": TypeProto()}, {}
    for name, tensor in zip(node.input, call.inputs):
        if tensor is None:
            continue
        shape = [stand_in(size) if isinstance(size, Named) else size for size in tensor.shape]
        types[name] = helper.make_tensor_type_proto(element_type(tensor.dtype), shape)
        if tensor.value is not None and tensor.value.size <= LARGEST_READ:
            values[name] = numpy_helper.from_array(tensor.value, name)
    imports = [helper.make_opsetid(*entry) for entry in call.opsets.items()]
    try:
        found = shape_inference.infer_node_outputs(schema, node, types, values, None, imports)
        if not schema.has_type_and_shape_inference_function:
            found = _infer_in_graph(node, types, imports)
    except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise Refusal(" ".join(str(error).split())) from error
    return [found.get(name) for name in node.output]


def _infer_in_graph(
    node: NodeProto, types: dict[str, TypeProto], imports: list[onnx.OperatorSetIdProto]
) -> dict[str, TypeProto]:
    """Only this way reaches an operator that ONNX defines by a function of others."""
    inputs = [helper.make_value_info(name, proto) for name, proto in types.items() if name]
    model = helper.make_model(helper.make_graph([node], "node", inputs, []), opset_imports=imports)
    return {info.name: info.type for info in shape_inference.infer_shapes(model).graph.value_info}


def result_types(
    call: Call, declared: Mapping[str, TypeProto], dims: Mapping[str, Size], cause: str
) -> list[Tensor | None]:
    """A tensor for each output that is not left out. `cause` is why a shape may be unknown."""
    named = {size.name: size for size in call.graph.named}
    inferred = [PartialType.of(proto, named) for proto in infer(call, lambda size: size.name)]
    at_bounds = [PartialType.of(proto, {}) for proto in infer(call)]
    if call.op in SCALE_EACH_AXIS:
        _keep_unscaled(call, inferred[0], at_bounds[0])
    results: list[Tensor | None] = []
    for name, known, bounded in zip(call.node.output, inferred, at_bounds):
        if not name:
            results.append(None)
            continue
        if bounded.has_shape and not (known.has_shape and known.bounds == bounded.bounds):
            # It is some function of the names. Those that pass through may not be at fault.
            names = [size for tensor in call.given for size in named_in(tensor.shape)]
            raise NeedsFixed([size for size in names if size not in known.sizes] or names)
        # Fixing these would make constants of some inputs, which may be the sizes.
        followed = [size for tensor in call.given for size in tensor.follows or ()]
        if not known.has_shape and followed:
            raise NeedsFixed(followed)
        if not known.has_shape or known.dtype is None:
            _add_declared(known, text(name), PartialType.of(declared.get(name), dims), dims)
        if known.dtype is not None:
            check_dtype(known.dtype)
        if known.missing:
            advice = f"if it is always the same, give it with {flags(known.missing)}"
            raise Refusal(f"the shape of `{text(name)}` cannot be known: {cause}; {advice}")
        if known.dtype is None or known.shape is None:
            advice = "declare its type and shape in the model's `value_info`"
            raise Refusal(f"the shape of `{text(name)}` cannot be known: {cause}; {advice}")
        results.append(Tensor(known.dtype, tuple(known.sizes)))
    return results


def _keep_unscaled(call: Call, known: PartialType, bounded: PartialType) -> None:
    """Inference loses their names. An axis that keeps a size of 1, and its bound, keeps any."""
    if known.shape is None or not named_in(call[0].shape):
        return
    least = PartialType.of(infer(call, lambda _: 1)[0], {})
    for axis, sizes in enumerate(zip(call[0].shape, least.shape or [], bounded.shape or [])):
        if isinstance(sizes[0], Named) and sizes[1:] == (1, sizes[0].bound):
            known.shape[axis] = sizes[0]


def _add_declared(
    known: PartialType, name: str, declared: PartialType, dims: Mapping[str, Size]
) -> None:
    known.dtype = known.dtype or declared.dtype
    if known.shape is None:
        known.shape = declared.shape
    else:
        stated = declared.shape or []
        for axis, size in enumerate(known.shape):
            if not isinstance(size, (int, Named)):
                known.shape[axis] = stated[axis] if len(stated) == len(known.shape) else None
    known.complete(name, dims)
