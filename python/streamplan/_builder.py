"""Graphs from Python. The builder writes a graph file and reads it, so its checks are the format's."""

import base64
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from . import _ron
from ._native import Graph
from ._ron import Word
from ._symbol import LATER_OUTPUTS, Node, Symbol, check_method
from ._tensors import to_tensor

Shape: TypeAlias = Sequence[int | str]

_DTYPES = ("Bool", "I8", "U8", "I16", "U16", "I32", "U32", "I64", "F16", "BF16", "F32", "F64")


class GraphBuilder:
    """Builds a `Graph`. Nodes run on `backend`, "gpu" or "cpu", unless they say otherwise.

        g = GraphBuilder("train")
        images = g.read_images(batch=32, shuffle=True)
        batch = images.random_resized_crop(size=(224, 224)).flip(probability=0.5).normalize()
        graph = g.build(batch=batch, labels=images["labels"])

    Each built-in operator is a method, with the arguments of `node`.
    """

    def __init__(self, name: str = "", *, backend: str = "gpu") -> None:
        self._name, self._backend = name, _place(backend)
        self._lists: dict[str, list[dict[str, Any]]] = {
            field: [] for field in ("dims", "inputs", "constants", "weights", "state")
        }
        self._nodes: list[Node] = []
        self._outputs: list[tuple[str, Symbol, Word | None]] = []
        self._counts: dict[str, int] = {}
        self._taken: set[str] = set()

    def __getattr__(self, op: str) -> Callable[..., Symbol]:
        check_method(self, op)
        return functools.partial(self.node, op)

    def dim(self, name: str, max: int) -> str:
        """Declares a dimension that each iteration sets anew. Shapes use its name."""
        self._lists["dims"].append({"name": name, "max": max})
        return name

    def input(self, name: str, dtype: str, shape: Shape, *, device: str | None = None) -> Symbol:
        """Declares an input, by default where the nodes run."""
        place = _place(device or self._backend)
        return self._declare("inputs", name, dtype=_dtype(dtype), shape=shape, device=place)

    def constant(self, value: Any, dtype: str | None = None, *, name: str | None = None) -> Symbol:
        """Declares a constant: an array, or numbers that are made of type `dtype`."""
        tensor = to_tensor(value, dtype and _dtype(dtype), "a constant")
        data = base64.b64encode(tensor._to_bytes()).decode()
        if dtype is not None and _dtype(dtype) != tensor.dtype:
            raise TypeError(f"a constant of {dtype} was given {tensor.dtype}")
        row = {"dtype": Word(tensor.dtype), "shape": tensor.shape, "base64": data}
        return self._declare("constants", name or self._new_name("constant"), **row)

    def weight(self, name: str, dtype: str, shape: Shape, *, key: str | None = None) -> Symbol:
        """Declares a weight, which the runtime finds under `key`, or else under its name."""
        return self._declare("weights", name, dtype=_dtype(dtype), shape=shape, key=key)

    def state(
        self, name: str, dtype: str, shape: Shape, *, device: str | None = None, values: Any = None
    ) -> Symbol:
        """Declares a state, which starts at `values` or zero. `carry` gives its next value."""
        row = {"dtype": _dtype(dtype), "shape": shape, "device": _place(device or self._backend)}
        return self._declare("state", name, **row, values=values)

    def carry(self, state: Symbol, next: Symbol) -> None:
        """Has the next iteration read `next` as `state`."""
        for row in self._lists["state"]:
            if row["name"] is state:
                row["next"] = next
                return
        raise ValueError(f"{state!r} is no state of this graph")

    def node(
        self,
        op: str,
        /,
        *inputs: Symbol,
        name: str | None = None,
        backend: str | None = None,
        outputs: Iterable[tuple[str, Shape] | Mapping[str, Any]] = (),
        after: Iterable[Symbol] = (),
        keep: bool = False,
        cost_us: float | None = None,
        params: Mapping[str, Any] | None = None,
        **more_params: Any,
    ) -> Symbol:
        """Adds a node, and returns its first output. Other keywords are the operator's parameters.

        An external operator, which has a dot in its name, runs on "cpu" by default. It declares
        its `outputs`, each as `(dtype, shape)` or as a dict with a graph file's fields.
        """
        for given in inputs:
            if not isinstance(given, Symbol):
                raise TypeError(
                    f"an input of `{op}` is a Symbol, not {given!r:.60}: parameters are keywords"
                )
        is_on_host = "." in op or op in ("read_images", "read_masks", "geometry")
        name = name or self._new_name(op.rpartition(".")[2])
        row = {
            "name": name,
            "op": op,
            "backend": _place(backend or ("cpu" if is_on_host else self._backend)),
            "inputs": inputs or None,
            "after": [self._writer(earlier).row["name"] for earlier in after] or None,
            "params": _given({**(params or {}), **more_params}) or None,
            "keep": keep or None,
            "cost_us": cost_us,
        }
        node = Node(row, [_declared(output) for output in outputs])
        later: Iterable[object] = LATER_OUTPUTS.get(op) or range(1, len(node.declared))
        names = [name, *(f"{name}.{suffix}" for suffix in later)]
        node.outputs = [Symbol(self, output, node) for output in names]
        self._nodes.append(node)
        self._taken.add(name)
        return node.outputs[0]

    def schedule(
        self,
        tensor: Symbol,
        *,
        when: Symbol | None = None,
        otherwise: Iterable[Symbol | None] = (),
        priority: int | None = None,
        stream: int | None = None,
    ) -> Symbol:
        """Sets when and where the node that writes `tensor` runs, and returns `tensor`.

        While `when` is false, its outputs equal `otherwise`, where `None` is zero.
        """
        fallbacks = ["" if other is None else other for other in otherwise]
        fields = {"when": when, "otherwise": fallbacks or None, "priority": priority}
        self._writer(tensor).row.update(_given({**fields, "stream": stream}))
        return tensor

    def output(self, name: str, tensor: Symbol, *, device: str | None = None) -> "GraphBuilder":
        """Makes a tensor an output, on `device` or else where it is produced."""
        self._outputs.append((name, tensor, None if device is None else _place(device)))
        return self

    def build(self, /, **outputs: Symbol) -> Graph:
        """Checks the graph, with these outputs too. Diagnostics show its `to_ron` lines."""
        wanted = [*self._outputs, *((name, tensor, None) for name, tensor in outputs.items())]
        # A node's output takes the first name that it is given.
        names: dict[Symbol, str] = {}
        for name, tensor, _ in wanted:
            names.setdefault(self._check(tensor), name if tensor._node else tensor._name)

        def listed(name: str, tensor: Symbol, device: Word | None) -> str | dict[str, Any]:
            other = None if names[tensor] == name else tensor
            return (
                {"name": name, "tensor": other, "device": device}
                if other is not None or device
                else name
            )

        def plain(value: Any) -> Any:
            if isinstance(value, Symbol):
                return names.get(self._check(value), value._name)
            if hasattr(value, "tolist"):
                return value.tolist()
            raise TypeError(f"a graph cannot hold {value!r:.60}")

        lists: dict[str, list[Any]] = {
            **self._lists,
            "nodes": [_node_row(node, names) for node in self._nodes],
            "outputs": [listed(*output) for output in wanted],
        }
        lines = ["Graph(", f"    name: {_ron.write(self._name, plain)},"]
        for field, rows in lists.items():
            if rows or field == "nodes":
                written = (f"        {_ron.write(row, plain)}," for row in rows)
                lines += [f"    {field}: [", *written, "    ],"]
        return Graph.parse("\n".join([*lines, ")\n"]))

    def _declare(self, field: str, name: str, **row: Any) -> Symbol:
        symbol = Symbol(self, name)
        self._lists[field].append({"name": symbol, **row})
        self._taken.add(name)
        return symbol

    def _new_name(self, stem: str) -> str:
        """`flip`, then `flip_2`. Random draws follow from names, so other operators leave it be."""
        while True:
            count = self._counts[stem] = self._counts.get(stem, 0) + 1
            name = stem if count == 1 else f"{stem}_{count}"
            if name not in self._taken:
                return name

    def _check(self, tensor: Symbol) -> Symbol:
        if not isinstance(tensor, Symbol) or tensor._builder is not self:
            raise ValueError(f"{tensor!r:.60} is no tensor of this graph")
        return tensor

    def _writer(self, tensor: Symbol) -> Node:
        node = self._check(tensor)._node
        if node is None:
            raise ValueError(f"no node writes {tensor!r}")
        return node


def _node_row(node: Node, names: Mapping[Symbol, str]) -> dict[str, Any]:
    if node.declared:
        outputs = [{**row, "name": output} for output, row in zip(node.outputs, node.declared)]
    else:
        # A built-in operator's outputs are listed only as far as they are renamed.
        renamed = [place for place, output in enumerate(node.outputs) if output in names]
        outputs = [{"name": output} for output in node.outputs[: max(renamed, default=-1) + 1]]
    return {**node.row, "outputs": outputs or None}


def _declared(output: tuple[str, Shape] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(output, Mapping):
        return {"name": None, **output, "dtype": _dtype(output.get("dtype"))}
    if not isinstance(output, (tuple, list)) or len(output) != 2:
        raise TypeError(f"`outputs` is a list of (dtype, shape), and has {output!r:.60}")
    return {"name": None, "dtype": _dtype(output[0]), "shape": output[1]}


def _given(params: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}


def _dtype(name: Any) -> Word:
    for known in _DTYPES:
        if known.lower() == str(name).lower():
            return Word(known)
    raise ValueError(f"an element type is one of {', '.join(_DTYPES)}, not {name!r}")


def _place(name: str) -> Word:
    if str(name).lower() not in ("cpu", "gpu"):
        raise ValueError(f'a backend or a device of a graph is "cpu" or "gpu", not {name!r}')
    return Word(name.capitalize())
