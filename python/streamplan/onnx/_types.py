"""Element types and sizes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

Array: TypeAlias = NDArray[Any]

ELEMENT_TYPES: dict[str, int] = {
    "Bool": TensorProto.BOOL,
    "I8": TensorProto.INT8,
    "U8": TensorProto.UINT8,
    "I16": TensorProto.INT16,
    "U16": TensorProto.UINT16,
    "I32": TensorProto.INT32,
    "U32": TensorProto.UINT32,
    "I64": TensorProto.INT64,
    "F16": TensorProto.FLOAT16,
    "BF16": TensorProto.BFLOAT16,
    "F32": TensorProto.FLOAT,
    "F64": TensorProto.DOUBLE,
}
FLOATS = ("F16", "BF16", "F32", "F64")
SIGNED = ("I8", "I16", "I32", "I64")

_OUR_NAMES = {number: name for name, number in ELEMENT_TYPES.items()}


def dtype_of(element_type: int) -> str:
    """Our name for it, or ONNX's for a type that we lack, which a constant may still have."""
    if element_type in _OUR_NAMES:
        return _OUR_NAMES[element_type]
    if element_type in TensorProto.DataType.values():
        return str(TensorProto.DataType.Name(element_type))
    return "UNDEFINED"


def element_type(dtype: str) -> int:
    return ELEMENT_TYPES.get(dtype) or TensorProto.DataType.Value(dtype)


def numpy_type(dtype: str) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(element_type(dtype))


def shortest(number: float) -> float:
    """The number with the fewest digits that is the same in F32."""
    return float(str(np.float32(number)))


@dataclass(frozen=True)
class Named:
    """A dimension that each run sets, to at most `bound`."""

    name: str
    bound: int


Size: TypeAlias = int | Named
Shape: TypeAlias = tuple[Size, ...]


def bound(size: Size) -> int:
    return size.bound if isinstance(size, Named) else size


def most_elements(shape: Iterable[Size]) -> int:
    return math.prod(map(bound, shape))


def named_in(shape: Iterable[Size]) -> list[Named]:
    return [size for size in shape if isinstance(size, Named)]


def written(shape: Iterable[Size]) -> list[int | str]:
    """As a graph file has it."""
    return [size.name if isinstance(size, Named) else size for size in shape]
