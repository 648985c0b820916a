"""Running plans."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._native import Plan, Tensor
from ._pending import Pending
from ._tensors import InputBuffer, to_numpy, to_tensor, to_tensors

if TYPE_CHECKING:
    from typing_extensions import Self

Path: TypeAlias = str | os.PathLike[str]
Operators: TypeAlias = Mapping[str, Callable[..., Any]]


class Weights:
    """Tensors by key: those of safetensors files or of folders of them, and arrays.

    Nothing is copied on the host, so none may change while it is in use. Runtimes that are given
    the same `Weights` share one copy on a GPU.
    """

    def __init__(self, *sources: Path | Mapping[str, Any]) -> None:
        files = [source for source in sources if not isinstance(source, Mapping)]
        arrays = [source for source in sources if isinstance(source, Mapping)]
        tensors = [pair for source in arrays for pair in to_tensors(source, {}, "weight")]
        self._native = _native.Weights(files, tensors)


class State:
    """A runtime's states. Each call first waits for the iterations that have been started."""

    def __init__(self, native: _native.State, plan: Plan, kept: list[object]) -> None:
        self._native, self._types = native, plan._states
        # A runtime that is dropped finishes its iterations for us, and needs its operators.
        self._kept = kept

    def keys(self) -> Iterable[str]:
        return self._types.keys()

    def __getitem__(self, name: str) -> Tensor:
        """A copy, on the host."""
        return self._native.get(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self._native.set(*to_tensors({name: value}, self._types, "state")[0])

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def reset(self) -> None:
        """Puts every state back to its first values."""
        self._native.reset()

    def save(self, path: Path) -> None:
        """Writes every state to a safetensors file."""
        self._native.save(path)

    def load(self, path: Path) -> None:
        """Sets every state from a safetensors file. If one does not fit, none changes."""
        self._native.load(path)


class Runtime:
    """Runs a plan on `device`: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.

    `operators` binds external operators to functions. `state` is another runtime's, to share.
    `trust_kernels` lets the CUDA kernels inside the plan run, which can write to any memory.
    `backlog` is how many iterations may wait for a slot under `drop_oldest`.
    """

    def __init__(
        self,
        plan: Plan,
        device: str = "auto",
        *,
        threads: int | None = None,
        in_flight: int | None = None,
        backlog: int = 1,
        seed: int = 0,
        weights: Weights | Path | Mapping[str, Any] | None = None,
        state: State | None = None,
        operators: Operators | None = None,
        trust_kernels: bool = False,
    ) -> None:
        if state is not None and not isinstance(state, State):
            raise TypeError(f"state is another runtime's `state`, not {type(state).__name__}")
        self._shares_state = state is not None or bool(expect_plan(plan)._states)
        self._kept: list[object] = [] if state is None else state._kept
        self._native = _native.Runtime(
            expect_plan(plan),
            device=str(device),
            threads=threads,
            in_flight=in_flight,
            seed=seed,
            weights=native_weights(weights),
            state=None if state is None else state._native,
            operators=native_operators(operators, self._kept),
            trust_kernels=trust_kernels,
            source=None,
            backlog=backlog,
        )
        self._plan, self._input_types = plan, plan.inputs
        self._state: State | None = None

    @property
    def device(self) -> str:
        """Where it runs: "cpu" or "cuda:N"."""
        return self._native.device

    @property
    def state(self) -> State:
        if self._state is None:
            self._state = State(self._native.state(), self._plan, self._kept)
        return self._state

    def run(
        self, inputs: Mapping[str, Any] | None = None, *, dims: Mapping[str, int] | None = None
    ) -> dict[str, Tensor]:
        """Runs one iteration. `dims` sets named dimensions that no input's shape gives."""
        tensors = to_tensors(inputs, self._input_types, "input")
        return self._native.run(tensors, list(dims.items()) if dims else [])

    def run_until(
        self,
        output: str,
        inputs: Mapping[str, Any] | None = None,
        *,
        every: int = 1,
        at_most: int | None = None,
        dims: Mapping[str, int] | None = None,
    ) -> tuple[dict[str, Tensor], int]:
        """Runs iterations on the same inputs until `output`, a Bool scalar, is true.

        It tests only `every` so many. Returns the last one's outputs, and how many ran.
        """
        most = 2**64 - 1 if at_most is None else at_most
        if every < 1 or most < 1:
            raise ValueError("`every` and `at_most` count iterations, and must be at least 1")
        tensors, named = to_tensors(inputs, self._input_types, "input"), list((dims or {}).items())
        count, outputs = self._native.run_until(tensors, named, output, every, most)
        return outputs, count

    def submit(
        self,
        inputs: Mapping[str, Any] | None = None,
        *,
        dims: Mapping[str, int] | None = None,
        drop_oldest: bool = False,
    ) -> Pending:
        """Starts an iteration, once a slot is free. Its inputs must not change until it ends.

        With `drop_oldest` it returns at once, and the iteration waits for its slot. If the backlog
        is full, the oldest that waits is dropped.
        """
        tensors, named = to_tensors(inputs, self._input_types, "input"), list((dims or {}).items())
        return Pending(self, self._native.submit(tensors, named, drop_oldest))

    def input_buffer(self, name: str, shape: Sequence[int]) -> InputBuffer:
        """Memory to fill with a value for the input `name`. It is pinned if that is on a GPU."""
        return InputBuffer(*self._native.input_buffer(name, list(shape)))

    def close(self) -> None:
        """Stops it and frees its memory, as dropping it does. Its results stay valid."""
        self._state = None
        self._native.close()
        # An interrupted iteration may still be running, and now finds its operators gone.
        if not self._shares_state:
            self._kept.clear()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Runtime of {self._plan.name!r} on {self.device}>"


def expect_plan(plan: Plan) -> Plan:
    if not isinstance(plan, Plan):
        raise TypeError(f"expected a Plan, as `Graph.compile` gives, not {type(plan).__name__}")
    return plan


def native_weights(weights: Weights | Path | Mapping[str, Any] | None) -> _native.Weights | None:
    if weights is None:
        return None
    return (weights if isinstance(weights, Weights) else Weights(weights))._native


def native_operators(
    operators: Operators | None, kept: list[object]
) -> dict[str, Callable[..., Any]]:
    adapters = {op: _adapter(op, function) for op, function in (operators or {}).items()}
    return {op: weakly(adapter, kept) for op, adapter in adapters.items()}


def weakly(function: Callable[..., Any], kept: list[object]) -> Callable[..., Any]:
    """Calls `function`, which lives as long as `kept`.

    The garbage collector cannot see what Rust holds, so a function that refers to its own runtime,
    as a method often does, would keep both for ever.
    """
    kept.append(function)
    return weakref.proxy(function)


def _adapter(op: str, function: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(function):
        raise TypeError(f"operator `{op}` must be a function, not {type(function).__name__}")

    def argument(given: Tensor | list[Tensor]) -> Any:
        if isinstance(given, list):
            return [to_numpy(picture) for picture in given]
        return given if given.dtype == "BF16" else to_numpy(given)

    def call(inputs: list[Any], params: dict[str, Any], dtypes: list[str]) -> list[Tensor | None]:
        returned = function(*map(argument, inputs), **params)
        if not dtypes:
            return []
        if len(dtypes) == 1 and not isinstance(returned, tuple):
            returned = (returned,)
        if not isinstance(returned, (tuple, list)) or len(returned) != len(dtypes):
            raise TypeError(f"`{op}` must return one array for each of its {len(dtypes)} outputs")
        return [
            None if value is None else to_tensor(value, dtype, f"output {position} of `{op}`")
            for position, (value, dtype) in enumerate(zip(returned, dtypes))
        ]

    return call
