"""An iteration that has been submitted, with the calls of `concurrent.futures.Future`."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from datetime import timedelta
from typing import TYPE_CHECKING

from . import _native
from ._native import Tensor

if TYPE_CHECKING:
    from ._runtime import Runtime

# A wait keeps other threads from the runtime, and goes on after Ctrl-C, for no longer than this.
_LONGEST_WAIT = 0.002


class Pending:
    """An iteration that has been submitted. Each `timeout` is in seconds."""

    def __init__(self, runtime: "Runtime", native: _native.Pending) -> None:
        # The runtime keeps the operators alive.
        self._owner, self._runtime, self._native = runtime, runtime._native, native

    def result(self, timeout: float | None = None) -> dict[str, Tensor]:
        """Waits for its outputs. After a `TimeoutError` it goes on, and can be asked again."""
        waits = (self._runtime.wait(self._native, it, timeout is None) for it in _waits(timeout))
        if not any(waits):
            raise TimeoutError(f"the iteration did not end within {timeout} s")
        outputs = self._runtime.result(self._native)
        if outputs is None:
            raise CancelledError("the iteration was cancelled or dropped")
        return outputs

    def output(self, name: str, timeout: float | None = None) -> Tensor:
        """Waits for one output alone, which may be written long before the rest."""
        if name not in self._owner._plan.outputs:
            raise KeyError(name)
        for wait in _waits(timeout):
            tensor = self._runtime.output(self._native, name, wait)
            if tensor is not None:
                return tensor
            if self.done():
                return self.result()[name]
        raise TimeoutError(f"output `{name}` was not written within {timeout} s")

    def done(self) -> bool:
        """Whether it and those before it have ended, or it has been cancelled."""
        return self._runtime.wait(self._native, timedelta(), False)

    def cancel(self) -> bool:
        """Withdraws it, if none of its steps has started. Returns `cancelled()`."""
        self._runtime.cancel(self._native)
        return self.cancelled()

    def cancelled(self) -> bool:
        """Whether it was cancelled or dropped. It has then changed no state."""
        return self._native.is_cancelled()


def _waits(timeout: float | None) -> Iterator[timedelta]:
    """Short waits, at least one, until the time is up."""
    timeout = math.inf if timeout is None else timeout
    if math.isnan(timeout):
        raise ValueError("a timeout is a number of seconds, not nan")
    deadline = time.monotonic() + timeout
    while True:
        left = deadline - time.monotonic()
        yield timedelta(seconds=min(max(left, 0), _LONGEST_WAIT))
        if time.monotonic() >= deadline:
            return
