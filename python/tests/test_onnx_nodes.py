"""ONNX's own node tests, for the operators that become built-ins, run by our runtime."""

import importlib
import pkgutil
import warnings

import numpy as np
import pytest
from onnx_support import convert, onnx, run
from streamplan.onnx import ConversionError

LISTED = """Add Sub Mul Div Pow Neg Abs Sqrt Exp Log Erf Tanh Sigmoid Relu Gelu Clip Floor Ceil
    Round Sin Cos Reciprocal Min Max Equal Less Greater LessOrEqual GreaterOrEqual And Or Not Where
    Cast Identity Reshape Flatten Squeeze Unsqueeze Transpose Concat Split Slice Expand Gather
    MatMul Gemm Softmax LayerNormalization RMSNormalization ReduceSum ReduceMean ReduceMax ReduceMin
    ArgMax"""
OPERATORS = LISTED.split()
# Their later inputs settle the result's shape, so a model has them as constants.
SHAPING = "Reshape Squeeze Unsqueeze Split Slice Expand ReduceSum ReduceMean ReduceMax ReduceMin"
# What the tests that spell a function out have besides.
FOLDED = ["Constant", "ConstantOfShape", "Shape", "Size", "Range", "CastLike"]
OUR_TYPES = "BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"


def all_cases():
    """Importing an operator's module makes its cases, and all of ONNX's would take a minute."""
    from onnx.backend.test.case import node

    wanted = {name.lower() for name in OPERATORS} | {"lessequal", "greaterequal"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(node.__path__):
            if module.name.replace("_", "") in wanted:
                importlib.import_module(f"{node.__name__}.{module.name}")
    return [case for case in node._NodeTestCases if ops_of(case) <= {*OPERATORS, *FOLDED}]


def ops_of(case):
    return {node.op_type for node in case.model.graph.node}


def has_our_types(case):
    ends = [*case.model.graph.input, *case.model.graph.output]
    names = {onnx.TensorProto.DataType.Name(end.type.tensor_type.elem_type) for end in ends}
    return names <= set(OUR_TYPES.split())


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


CASES = all_cases()
OURS = [case for case in CASES if has_our_types(case)]


@pytest.mark.skipif(not onnx.__version__.startswith("1.24."), reason="the count is of onnx 1.24")
def test_the_published_count_is_right_and_covers_every_operator():
    single = [case for case in OURS if "_expanded" not in case.name]
    assert {op for case in single for op in ops_of(case)} == set(OPERATORS)
    assert (len(single), len(OURS) - len(single)) == (384, 120)


@pytest.mark.parametrize("case", OURS, ids=lambda case: case.name)
def test_a_case_gives_its_outputs(case, tmp_path):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    [(inputs, outputs)] = case.data_sets
    feeds = {end.name: as_array(value) for end, value in zip(model.graph.input, inputs)}
    for node in model.graph.node:
        for name in node.input[1:] if node.op_type in SHAPING.split() else []:
            if name in feeds:
                model.graph.initializer.append(onnx.numpy_helper.from_array(feeds.pop(name), name))

    outputs = [as_array(value) for value in outputs]
    for position, end in enumerate(model.graph.output):
        if outputs[position].dtype.name == "bfloat16":  # NumPy cannot be handed it.
            widen = onnx.helper.make_node("Cast", [end.name], [f"{end.name}.wide"], to=1)
            model.graph.node.append(widen)
            end.name, end.type.tensor_type.elem_type = widen.output[0], 1
            outputs[position] = outputs[position].astype(np.float32)

    done = convert(model, tmp_path)
    assert done.externals == {}
    found = run(done, feeds)
    for end, wanted in zip(model.graph.output, outputs, strict=True):
        ours = found[end.name]
        assert (ours.dtype, ours.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, wanted)
        else:
            np.testing.assert_allclose(
                ours.astype(float), wanted.astype(float), case.rtol, case.atol
            )


def test_cases_of_other_types_are_refused(tmp_path):
    others = [case for case in CASES if not has_our_types(case)]
    assert len(others) > 50
    for case in others:
        with pytest.raises(ConversionError, match="streamplan has (no type|only tensors)"):
            convert(case.model, tmp_path)
