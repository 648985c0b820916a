"""Imports ONNX models. It needs the extra `onnx`, and its manual is `docs/onnx.md`.

done = streamplan.onnx.convert("model.onnx", "graph.ron", dims={"batch": 8})
runtime = streamplan.Runtime(streamplan.Graph.load(done.graph).compile(), weights=done.weights)
"""

import importlib.util as _util

if _util.find_spec("onnx") is None:
    raise ModuleNotFoundError(
        "streamplan.onnx needs the package `onnx`: pip install 'streamplan[onnx]'", name="onnx"
    )

from ._convert import Conversion, convert
from ._errors import ConversionError

__all__ = ["Conversion", "ConversionError", "convert"]
