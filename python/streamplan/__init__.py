"""Compiles CPU+GPU dataflow graphs into proved plans and runs them; loads pictures for training.

    plan = streamplan.Graph.load("plans/imagenet.ron").compile()
    for batch in streamplan.Loader(plan, "photos", torch=True):
        train(batch["batch"], batch["labels"])

The manual is `docs/python.md`.
"""

import atexit as _atexit

from . import _native
from ._builder import GraphBuilder
from ._loader import Loader
from ._native import Error, Graph, Plan, Tensor, __version__, check
from ._pending import Pending
from ._runtime import Runtime, State, Weights
from ._symbol import Symbol
from ._tensors import InputBuffer

__all__ = [
    "Error",
    "Graph",
    "GraphBuilder",
    "InputBuffer",
    "Loader",
    "Pending",
    "Plan",
    "Runtime",
    "State",
    "Symbol",
    "Tensor",
    "Weights",
    "__version__",
    "check",
]

_atexit.register(_native.shut_down)
