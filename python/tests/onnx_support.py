"""Making, converting and running small ONNX models."""

import re

import numpy as np
import pytest
import streamplan as sp

onnx = pytest.importorskip("onnx", reason="it needs the extra `onnx`")


def parse(text, opset=18, **initializers):
    """A model of a graph in ONNX's own syntax."""
    imports = f'["" : {opset}, "my.ops" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> {text}")
    for name, value in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def convert(model, folder, dims=None, **options):
    import streamplan.onnx

    return streamplan.onnx.convert(model, folder / "graph.ron", dims, **options)


def run(done, feeds, operators=None):
    plan = sp.Graph.load(done.graph).compile()
    with sp.Runtime(plan, "cpu", weights=done.weights, operators=operators) as runtime:
        return {name: np.asarray(tensor) for name, tensor in runtime.run(feeds).items()}


def random_inputs(model, sizes, seed=0):
    rng, feeds = np.random.default_rng(seed), {}
    initializers = {tensor.name for tensor in model.graph.initializer}
    for end in model.graph.input:
        tensor = end.type.tensor_type
        shape = [
            sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if end.name not in initializers:
            values = rng.uniform(-2, 2, shape) if dtype.kind == "f" else rng.integers(0, 2, shape)
            feeds[end.name] = values.astype(dtype)
    return feeds


def assert_agrees(model, done, feeds, operators=None, tolerance=1e-5):
    """With ONNX's reference evaluator."""
    from onnx.reference import ReferenceEvaluator

    ours = run(done, feeds, operators)
    assert set(ours) == {end.name for end in model.graph.output}
    for end, wanted in zip(model.graph.output, ReferenceEvaluator(model).run(None, feeds)):
        np.testing.assert_allclose(ours[end.name], wanted, tolerance, tolerance, strict=True)


def ops_in(done):
    return re.findall(r'op: "([^"]*)"', done.graph.read_text())
