"""Imports a convolutional network from ONNX, binds what has no built-in to NumPy, and runs it.

    python examples/onnx_network.py [MODEL.onnx] [--dim NAME=N]...

Without a model it makes a small one. The result is compared with ONNX's reference evaluator.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import streamplan as sp
import streamplan.onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]

SMALL_NETWORK = """
<ir_version: 10, opset_import: ["" : 18]>
small (float[batch, 3, 32, 32] pictures) => (float[batch, 10] odds) {
    edges = Conv <pads = [1, 1, 1, 1]> (pictures, first)
    even = BatchNormalization (edges, gain, shift, mean, variance)
    lit = Relu (even)
    half = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (lit)
    parts = Conv <pads = [1, 1, 1, 1], group = 2> (half, second, bias)
    joined = Add (parts, half)
    pooled = GlobalAveragePool (joined)
    features = Flatten (pooled)
    scores = Gemm <transB = 1> (features, classes)
    odds = Softmax (scores)
}
"""


def small_network(rng: np.random.Generator) -> onnx.ModelProto:
    model = onnx.parser.parse_model(SMALL_NETWORK)
    shapes = {"first": [8, 3, 3, 3], "second": [8, 4, 3, 3], "classes": [10, 8]}
    shapes |= {name: [8] for name in ["gain", "shift", "mean", "variance", "bias"]}
    for name, shape in shapes.items():
        values = rng.uniform(0.5 if name == "variance" else -1, 1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


# An operator gets the node's inputs as arrays, and its attributes as keywords. An attribute that
# these functions lack fails the run, so it cannot be passed over.


def windows(
    x: Array,
    fill: float,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    dilations: Sequence[int] = (1, 1),
    auto_pad: str = "NOTSET",
) -> Array:
    """`[batch, channels, rows, columns]` of windows, each of which is two more axes."""
    if auto_pad != "NOTSET":
        raise NotImplementedError(f"auto_pad is {auto_pad}")
    top, left, bottom, right = pads
    padded = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
    reach = [(size - 1) * gap + 1 for size, gap in zip(kernel_shape, dilations)]
    every = sliding_window_view(padded, (1, 1, *reach))[:, :, :, :, 0, 0]
    return every[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def conv(x: Array, w: Array, bias: Array | None = None, *, group: int = 1, **shape: Any) -> Any:
    patches = windows(x, 0, **{"kernel_shape": w.shape[2:], **shape})
    groups = zip(np.split(patches, group, 1), np.split(w, group))
    parts = [np.tensordot(part, filters, ([1, 4, 5], [1, 2, 3])) for part, filters in groups]
    y = np.concatenate(parts, 3) + (0 if bias is None else bias)
    return y.transpose(0, 3, 1, 2)


def max_pool(x: Array, *, ceil_mode: int = 0, **shape: Any) -> Any:
    if ceil_mode:
        raise NotImplementedError("ceil_mode")
    return windows(x, -np.inf, **shape).max((4, 5))


def batch_normalization(
    x: Array, *statistics: Array, epsilon: float = 1e-5, momentum: float = 0.9
) -> Any:
    gain, shift, mean, variance = (values[:, None, None] for values in statistics)
    return (x - mean) / np.sqrt(variance + epsilon) * gain + shift


OPERATORS: dict[str, Callable[..., Any]] = {
    "onnx.Conv": conv,
    "onnx.MaxPool": max_pool,
    "onnx.BatchNormalization": batch_normalization,
    "onnx.GlobalAveragePool": lambda x: x.mean((2, 3), keepdims=True),
    "onnx.Dropout": lambda x, ratio=0.5: x,
    "onnx.Sum": lambda *terms: sum(terms),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="a network with one input, of F32")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=N")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    model = onnx.load(args.model) if args.model else small_network(rng)
    dims = {name: int(size) for name, size in (given.split("=") for given in args.dim)}

    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "network.ron")
        done = streamplan.onnx.convert(model, graph, dims if args.model else {"batch": 4, **dims})
        print("external nodes:", done.externals)
        if unbound := done.externals.keys() - OPERATORS.keys():
            raise SystemExit(f"add these to OPERATORS: {', '.join(sorted(unbound))}")

        plan = sp.Graph.load(done.graph).compile()
        [(name, (_, shape))] = plan.inputs.items()
        sizes = [done.named[size] if isinstance(size, str) else size for size in shape]
        inputs = {name: rng.standard_normal(sizes, np.float32)}
        with sp.Runtime(plan, "cpu", weights=done.weights, operators=OPERATORS) as runtime:
            ours = np.asarray(runtime.run(inputs)[model.graph.output[0].name])

    theirs = next(iter(ReferenceEvaluator(model).run(None, inputs)))
    print("classes:", ours.reshape(len(ours), -1).argmax(1).tolist())
    print(f"greatest difference from the reference: {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main()
