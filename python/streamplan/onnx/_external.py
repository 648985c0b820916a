"""Operators that have no built-in become external nodes, which the user binds."""

import math
from collections.abc import Sequence
from typing import Any

import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from ._call import Call
from ._errors import Refusal
from ._graph import Node, Tensor, constant
from ._model import text
from ._types import FLOATS, Size, bound, most_elements, numpy_type, shortest

#: An element of the result needs, of the first input, only the element in its own place, besides
#: statistics that can be taken first.
WORK_IN_PLACE = {
    *["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan", "Sign", "Mod"],
    *["Celu", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "PRelu", "Selu", "Shrink"],
    *["Softplus", "Softsign", "Swish", "ThresholdedRelu", "Dropout", "Sum", "Mean", "Xor"],
    *["BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "LogSoftmax", "Hardmax"],
    *["BatchNormalization", "GroupNormalization", "InstanceNormalization", "LpNormalization"],
    *["MeanVarianceNormalization", "Scatter", "ScatterElements", "ScatterND", "Trilu"],
}

#: Microseconds to start, and multiplications and bytes in one, as the built-ins reckon.
SPEEDS = {"Gpu": (2.0, 5e6, 1e6), "Cpu": (0.5, 25e3, 20e3)}


def drop_unread_outputs(call: Call, read: set[str]) -> None:
    """Takes off the last outputs while they are optional and nothing reads them."""
    # In older opsets, how many outputs it has says whether it trains.
    if call.op == "BatchNormalization" or not onnx.defs.has(call.node.op_type, call.domain):
        return
    try:
        formal = onnx.defs.get_schema(call.node.op_type, call.opset, call.domain).outputs
    except onnx.defs.SchemaError:
        return
    outputs, optional = call.node.output, onnx.defs.OpSchema.FormalParameterOption.Optional
    while 1 < len(outputs) <= len(formal) and outputs[-1] not in read:
        if formal[len(outputs) - 1].option != optional:
            break
        del outputs[-1]


def add_external(call: Call, results: Sequence[Tensor | None]) -> None:
    params = {text(attribute.name): _parameter(attribute) for attribute in call.node.attribute}
    for name, tensors in [("absent_inputs", call.inputs), ("absent_outputs", results)]:
        last = max((place for place, it in enumerate(tensors) if it is not None), default=0)
        params[name] = [place for place in range(last) if tensors[place] is None] or None
    outputs = [tensor for tensor in results if tensor is not None]
    op = text(call.op if call.domain else f"onnx.{call.op}")
    node = Node(op, call.given, params, call.graph.origin, outputs, _cost_us(call, outputs))
    if call.op in WORK_IN_PLACE and call.given.count(call[0]) == 1:
        first = call[0]
        if (first.dtype, first.shape) == (outputs[0].dtype, outputs[0].shape):
            node.may_overwrite = first
    call.graph.add_node(node)


def _parameter(attribute: AttributeProto) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, float):
            return shortest(value) if math.isfinite(value) else str(value)
        if isinstance(value, (int, str, bytes)):
            return value if isinstance(value, int) else text(value)
        if isinstance(value, TensorProto):
            array = numpy_helper.to_array(value)
            dtype = constant(array).dtype
            values = (array.astype(float) if dtype in FLOATS else array).ravel().tolist()
            values = [it if dtype == "F64" and math.isfinite(it) else plain(it) for it in values]
            return {"dtype": dtype, "shape": array.shape, "values": values}
        kind = AttributeProto.AttributeType.Name(attribute.type)
        raise Refusal(f"its attribute `{attribute.name}` is a {kind}, which no parameter can be")

    return plain(helper.get_attribute_value(attribute))


def _cost_us(call: Call, outputs: list[Tensor]) -> float:
    start, multiplications_a_us, bytes_a_us = SPEEDS[call.graph.external_backend]
    moved = sum(
        most_elements(it.shape) * numpy_type(it.dtype).itemsize for it in call.given + outputs
    )
    work = _multiplications(call, most_elements(outputs[0].shape))
    return float(f"{start + max(work / multiplications_a_us, moved / bytes_a_us):.3g}")


def _multiplications(call: Call, results: int) -> int:
    """For the operators that do much more than read and write."""
    if call.op in ("Conv", "ConvInteger", "DeformConv", "QLinearConv"):
        return results * most_elements(call[3 if call.op == "QLinearConv" else 1].shape[1:])
    if call.op == "ConvTranspose":
        return most_elements(call[0].shape) * most_elements(call[1].shape[1:])
    if call.op in ("MatMulInteger", "QLinearMatMul"):
        return results * bound(call[0].shape[-1])
    if call.op in ("MaxPool", "AveragePool", "LpPool"):
        return results * math.prod(call.attribute("kernel_shape"))
    if call.op == "LRN":
        return results * int(call.attribute("size"))
    if call.op in ("RNN", "GRU", "LSTM"):
        weights = most_elements(call[1].shape) + most_elements(call[2].shape)
        return most_elements(call[0].shape[:2]) * weights
    if call.op == "Attention":
        return (most_elements(call[0].shape) + results) * bound(call[1].shape[-2])
    if call.op == "Einsum":
        terms = text(call.attribute("equation")).replace(" ", "").partition("->")[0].split(",")
        sizes: dict[str, Size] = {}
        for term, tensor in zip(terms, call.given):
            head, _, tail = term.partition("...")
            skipped = [str(axis) for axis in range(tensor.rank - len(head + tail), 0, -1)]
            sizes.update(zip([*head, *skipped, *tail], tensor.shape))
        return most_elements(sizes.values())
    return results
