"""Captures a peer's PyTorch work as a CUDA graph."""

# torch need not be installed where this is checked.
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def as_cuda_graph(work: Callable[[], Result]) -> Callable[[], Result]:
    # PyTorch asks for a warm-up on a side stream before a capture.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()

    def replay() -> Result:
        graph.replay()
        return result

    return replay
