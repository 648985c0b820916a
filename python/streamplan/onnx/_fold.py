"""Works out what does not depend on the model's inputs, with ONNX's reference evaluator.

A shape with named dimensions is known only in part. It is kept as its value at the bounds, and
beside that as *marks*, which say which elements are names. An operator that only moves elements
is evaluated on both. With `batch` as dimension 1, and bounded by 8:

    Shape(x)             value [8, 12, 64]   marks [1, 0, 0]
    Gather(that, [0])    value [8]           marks [1]
    Concat(that, [-1])   value [8, -1]       marks [1, 0]
"""

import warnings

import numpy as np
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator

from ._call import Call
from ._errors import Refusal
from ._graph import Tensor, check_dtype, constant
from ._model import dense
from ._shapes import PartialType, infer
from ._types import Array, Named, bound, dtype_of, most_elements, named_in, numpy_type

RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
RANDOM |= {"Bernoulli", "Multinomial", "Dropout"}
#: The evaluator gets these wrong in models that are older than this opset.
RIGHT_SINCE = {"Softmax": 13, "LogSoftmax": 13, "Hardmax": 13, "BatchNormalization": 14}
#: It works out the first in F32, and lets the sum of the second overflow.
INEXACT = {("Erf", "F64"), ("ReduceMean", "I32"), ("ReduceMean", "U32")}

#: The inputs whose elements an operator moves. Its other inputs say where to.
MOVED = {"Concat": slice(None), "Where": slice(1, 3)}
MOVED |= dict.fromkeys(["Gather", "Slice", "Split", "Expand", "Transpose"], slice(1))
MOVED |= dict.fromkeys(["Reshape", "Flatten", "Squeeze", "Unsqueeze"], slice(1))
#: The right operand that changes nothing.
NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


def fold(call: Call) -> list[Tensor] | None:
    """The node's outputs, if they are known before the model runs."""
    if call.op == "Identity":
        if call[0].value is None:
            check_dtype(call[0].dtype)
        return [call[0]]
    if call.op == "Shape":
        return [_shape(call)]
    if call.op == "Size" and not named_in(call[0].shape):
        return [constant(most_elements(call[0].shape), "I64")]
    if call.op == "Constant" and (sparse := call.attribute("sparse_value")) is not None:
        return [constant(dense(sparse))]
    if call.op == "CastLike" and call[0].is_constant:
        return [constant(call[0].value, call[1].dtype)]
    if call.op in RANDOM or call.opset < RIGHT_SINCE.get(call.op, 0):
        return None
    if any(tensor.value is None or (call.op, tensor.dtype) in INEXACT for tensor in call.given):
        return None

    values = _evaluate(call, [None if it is None else it.value for it in call.inputs])
    if values is None or (call.given and not _have_inferred_shapes(call, values)):
        return None
    if all(tensor.is_constant for tensor in call.given):
        return [constant(value) for value in values]
    marks = _marks(call, values[0])
    return None if marks is None else list(map(call.graph.marked, values, marks))


def _shape(call: Call) -> Tensor:
    sizes = call[0].shape[call.attribute("start", 0) : call.attribute("end")]
    marks = [call.graph.named.index(size) + 1 if isinstance(size, Named) else 0 for size in sizes]
    value = np.array([bound(size) for size in sizes], np.int64)
    return call.graph.marked(value, np.array(marks, np.int64))


def _evaluate(call: Call, inputs: list[Array | None]) -> list[Array] | None:
    """None where the evaluator cannot do the node, which is then left to run with the model."""
    node = NodeProto()
    node.CopyFrom(call.node)
    node.domain = call.domain
    node.input[:] = ["" if value is None else f"in{place}" for place, value in enumerate(inputs)]
    node.output[:] = [f"out{place}" for place in range(len(node.output))]
    feeds = {name: value for name, value in zip(node.input, inputs) if name}
    ends = [list(map(helper.make_empty_tensor_value_info, it)) for it in (feeds, node.output)]
    graph = helper.make_graph([node], "constant", ends[0], ends[1])
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            results = ReferenceEvaluator(graph, opsets=call.opsets).run(None, feeds)
    except Exception:  # noqa: BLE001  Its operators raise whatever NumPy does.
        return None
    if not all(isinstance(result, (np.ndarray, np.generic)) for result in results):
        return None
    return [np.asarray(result) for result in results]


def _have_inferred_shapes(call: Call, values: list[Array]) -> bool:
    """The evaluator follows NumPy in corners where ONNX does not, as in the order of new axes."""
    try:
        inferred = [PartialType.of(proto, {}) for proto in infer(call)]
    except Refusal:
        return True
    for known, value in zip(inferred, values):
        if known.has_shape and tuple(known.bounds) != value.shape:
            return False
    return True


def _marks_of(tensor: Tensor) -> Array:
    assert tensor.value is not None
    return np.zeros(tensor.value.shape, np.int64) if tensor.marks is None else tensor.marks


def _marks(call: Call, result: Array) -> list[Array] | None:
    """The outputs' marks. None if an element would be neither a number nor a name."""
    if call.op in MOVED:
        moved = range(len(call.inputs))[MOVED[call.op]]
        inputs: list[Array | None] = []
        for position, tensor in enumerate(call.inputs):
            if tensor is None:
                inputs.append(None)
            elif position in moved:
                inputs.append(_marks_of(tensor))
            elif tensor.is_constant:
                inputs.append(tensor.value)
            else:
                return None
        return _evaluate(call, inputs)
    if call.op == "Cast" and dtype_of(call.attribute("to")) in ("I32", "I64"):
        return [_marks_of(call[0])]
    if call.op != "Equal" and call.op not in NEUTRAL:
        return None

    a, b = (np.asarray(tensor.value, numpy_type("I64")) for tensor in call.given)
    a_marks, b_marks = map(_marks_of, call.given)
    if call.op == "Equal":
        # Exporters compare sizes with -1, which no dimension is.
        is_settled = (a_marks == b_marks) | (a < 0) | (b < 0)
        return [np.zeros(result.shape, np.int64)] if is_settled.all() else None
    neutral = NEUTRAL[call.op]
    keeps_a = (b_marks == 0) & ((a_marks == 0) | (b == neutral))
    keeps_b = (a_marks == 0) & (a == neutral) & (call.op in ("Add", "Mul"))
    return [np.asarray(a_marks + b_marks)] if (keeps_a | keeps_b).all() else None
