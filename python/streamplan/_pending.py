"""An iteration that has been submitted, with the calls of `concurrent.futures.Future`."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from datetime import timedelta

from . import _native
from ._native import Tensor

# A wait keeps other threads from the runtime, and goes on after Ctrl-C, for no longer than this.
_LONGEST_WAIT = 0.02


class Pending:
    """An iteration that has been submitted. Each `timeout` is in seconds."""

    def __init__(self, owner: object, runtime: _native.Runtime, native: _native.Pending) -> None:
        # The owner keeps the operators alive.
        self._owner, self._runtime, self._native = owner, runtime, native

    def result(self, timeout: float | None = None) -> dict[str, Tensor]:
        """Waits for its outputs. After a `TimeoutError` it goes on, and can be asked again."""
        waits = [None] if timeout is None else _waits(timeout)
        if not any(self._runtime.wait(self._native, wait) for wait in waits):
            raise TimeoutError(f"the iteration did not end within {timeout} s")
        outputs = self._runtime.result(self._native)
        if outputs is None:
            raise CancelledError("the iteration was cancelled or dropped")
        return outputs

    def output(self, name: str, timeout: float | None = None) -> Tensor:
        """Waits for one output alone, which may be written long before the rest."""
        for wait in _waits(math.inf if timeout is None else timeout):
            tensor = None if self.done() else self._runtime.output(self._native, name, wait)
            if tensor is not None:
                return tensor
            if self.done():
                return self.result()[name]
        raise TimeoutError(f"output `{name}` was not written within {timeout} s")

    def done(self) -> bool:
        """Whether it and those before it have ended, or it has been cancelled."""
        return self._runtime.wait(self._native, timedelta())

    def cancel(self) -> bool:
        """Withdraws it, if none of its steps has started. Returns `cancelled()`."""
        self._runtime.cancel(self._native)
        return self.cancelled()

    def cancelled(self) -> bool:
        """Whether it was cancelled or dropped. It has then changed no state."""
        return self._native.is_cancelled()


def _waits(timeout: float) -> Iterator[timedelta]:
    """Short waits, at least one, until the time is up."""
    if math.isnan(timeout):
        raise ValueError("a timeout is a number of seconds, not nan")
    deadline = time.monotonic() + timeout
    while True:
        left = deadline - time.monotonic()
        yield timedelta(seconds=min(max(left, 0), _LONGEST_WAIT))
        if time.monotonic() >= deadline:
            return
