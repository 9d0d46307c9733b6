"""Values on the host, as NumPy arrays."""

import functools
import sys
from typing import Any, NamedTuple

import numpy as np

from .failure import Failure, Fault


class DType(NamedTuple):
    wire_code: int
    is_float: bool
    guard_bytes: bytes  # eight bytes of the guard bands around an input


# opvet sends its table of dtypes with the first request, which fills these.
DTYPES: dict[str, DType] = {}
DTYPE_NAMES: dict[int, str] = {}  # by wire code

FLOATS = ("float16", "bfloat16", "float32", "float64")
MINIFLOATS = (
    *("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"),
    *("float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"),
)
OUTSIDE_NUMPY = ("bfloat16", *MINIFLOATS)

Shape = tuple[int, ...]


class TensorType(NamedTuple):
    dtype: str
    shape: Shape


class Placement(NamedTuple):
    """A view into a buffer, all in entries."""

    strides: Shape
    offset: int
    extent: int
    block: int = 0  # inputs with the same number, other than 0, lie in one buffer


class Tensor(NamedTuple):
    """Packed values that no kernel holds, and how they are to lie in memory when one gets them."""

    array: np.ndarray
    placement: Placement | None = None  # None for packed
    like: Any = None  # the argument of `opvet.check` that it stands for, whose device it takes


@functools.cache
def numpy_dtype(name: str) -> np.dtype:
    if name not in OUTSIDE_NUMPY:
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Failure(Fault.UNSUPPORTED, f"{name} needs the package ml_dtypes in {sys.executable}") from None
    return np.dtype(getattr(ml_dtypes, name))


@functools.cache
def name_of(dtype: np.dtype) -> str:
    return dtype.name  # NumPy works it out anew on each access


@functools.lru_cache(maxsize=256)
def packed(shape: Shape) -> Placement:
    strides, stride = [], 1
    for size in reversed(shape):
        strides.append(stride)
        stride *= max(size, 1)
    return Placement(tuple(reversed(strides)), 0, 0 if 0 in shape else stride)


def same_shape(a: Shape, b: Shape) -> bool:
    return a == b or (a in ((), (1,)) and b in ((), (1,)))


def raw_bytes(array: np.ndarray) -> memoryview:
    """Of a packed array."""
    return array.reshape(-1).view(np.uint8).data
