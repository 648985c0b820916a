"""Other libraries' arrays as tensors, and back.

NumPy is imported where it is needed, so that the command starts without it.
"""

from collections.abc import Mapping
from typing import Any

from ._native import Tensor, from_capsule

_NUMPY_TYPES = {
    "Bool": "bool",
    "I8": "int8",
    "U8": "uint8",
    "I16": "int16",
    "U16": "uint16",
    "I32": "int32",
    "U32": "uint32",
    "I64": "int64",
    "F16": "float16",
    "F32": "float32",
    "F64": "float64",
}
# DLPack's numbers for CUDA's device and managed memory, and for its legacy default stream.
_ON_CUDA = (2, 13)
_LEGACY_STREAM = 1


class InputBuffer:
    """Fill its `array`, and give the buffer itself as the input, so that nothing is copied.

    It starts with arbitrary contents, and is recycled once it and its arrays are gone.
    """

    def __init__(self, tensor: Tensor, address: int) -> None:
        import numpy as np

        self._tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape),
            "typestr": np.dtype(_NUMPY_TYPES.get(tensor.dtype, "uint16")).str,
            "data": (address, False),
        }

    @property
    def array(self) -> Any:
        """Its elements, to write to. For BF16 these are their bits."""
        import numpy as np

        return np.asarray(self)


def to_tensor(value: Any, dtype: str | None, what: str) -> Tensor:
    """`value` without a copy, if it can be. Python's numbers and lists are made of type `dtype`."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, InputBuffer):
        return value._tensor
    import numpy as np

    try:
        if isinstance(value, (np.ndarray, np.generic)):
            return _from_numpy(np.asarray(value))
        if hasattr(value, "__dlpack__"):
            return from_capsule(_capsule(value), False)
        return _from_numpy(_from_numbers(value, dtype))
    except (BufferError, TypeError, ValueError) as cause:
        kind = next(it for it in (BufferError, TypeError, ValueError) if isinstance(cause, it))
        raise kind(f"{what}: {cause}") from cause


def to_tensors(
    values: Mapping[str, Any] | None, types: Mapping[str, tuple[str, Any]], kind: str
) -> list[tuple[str, Tensor]]:
    """Names that `types` lacks are left for the library to refuse."""
    if values is None:
        return []
    if not isinstance(values, Mapping):
        raise TypeError(f"{kind}s are a dict of arrays by name, not {type(values).__name__}")
    return [
        (name, to_tensor(value, types[name][0] if name in types else None, f"{kind} `{name}`"))
        for name, value in values.items()
    ]


def _capsule(value: Any) -> object:
    # PyTorch exports the bytes of a view that is negated lazily, and not its values.
    if getattr(value, "is_neg", None) is not None and value.is_neg():
        value = value.resolve_neg()
    stream = {"stream": _LEGACY_STREAM} if value.__dlpack_device__()[0] in _ON_CUDA else {}
    try:
        return value.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:  # It is older than DLPack 1.0.
        return value.__dlpack__(**stream)


def _from_numpy(array: Any) -> Tensor:
    is_bf16 = array.dtype.kind == "V" and array.dtype.name == "bfloat16"
    if is_bf16:
        array = array.view("uint16")
    try:
        capsule = _capsule(array)
    except BufferError:
        # Another byte order, strides that split elements, or read-only before NumPy 2.1.
        if array.dtype.kind not in "biuf":
            raise TypeError(f"no plan takes elements of {array.dtype}") from None
        capsule = _capsule(array.astype(array.dtype.newbyteorder("="), order="C"))
    return from_capsule(capsule, is_bf16)


def _from_numbers(value: Any, dtype: str | None) -> Any:
    import numpy as np

    if not isinstance(value, (bool, int, float, list, tuple)):
        raise TypeError(f"expected an array with `__dlpack__`, or numbers, not {value!r:.60}")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected numbers, not {value!r:.60}")
    if dtype not in _NUMPY_TYPES:
        return array
    with np.errstate(invalid="ignore"):
        converted = array.astype(_NUMPY_TYPES[dtype])
    if converted.dtype.kind != "f" and not np.array_equal(converted, array):
        raise ValueError(f"{dtype} cannot hold {value!r:.60}")
    return converted


def to_numpy(tensor: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    """`Tensor.__array__`."""
    import numpy as np

    if tensor.dtype not in _NUMPY_TYPES:
        raise TypeError(f"NumPy has no {tensor.dtype}: `cast` it in the graph, or use PyTorch")
    needs_conversion = dtype is not None and np.dtype(dtype) != _NUMPY_TYPES[tensor.dtype]
    if copy is False and (tensor.device != "cpu" or needs_conversion):
        raise ValueError(f"{tensor!r} cannot become that array without a copy")
    array = np.from_dlpack(tensor if tensor.device == "cpu" else tensor._to_host())
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))
