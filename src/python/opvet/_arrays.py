"""PyTorch, JAX and NumPy arrays, as far as they pass between the caller and opvet. It imports no framework."""

import enum
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ._report import Error

FLOATS = ("float16", "bfloat16", "float32", "float64")
OUTSIDE_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
# An offset is kept as far as it decides the alignment.
ENTRIES_OF_ALIGNMENT = 64
PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, slice, range, enum.Enum, np.generic, np.dtype, type)


def framework_of(value: Any) -> str | None:
    """None for what is no array."""
    for name, kind in (("torch", "Tensor"), ("jax", "Array"), ("numpy", "ndarray")):
        if isinstance(value, getattr(sys.modules.get(name), kind, ())):
            return name
    return None


def is_plain(value: Any) -> bool:
    torch = sys.modules.get("torch")
    torch_types = (torch.dtype, torch.device, torch.memory_format) if torch else ()
    return isinstance(value, PLAIN_TYPES + torch_types) or value is Ellipsis


def dtype_of(array: Any) -> str:
    return array.dtype.name if isinstance(array.dtype, np.dtype) else str(array.dtype).removeprefix("torch.")


def is_on_gpu(array: Any) -> bool:
    if framework_of(array) == "jax":
        return any(device.platform == "gpu" for device in array.devices())
    return getattr(array, "is_cuda", False)


def require_dense(name: str, array: Any) -> None:
    if framework_of(array) != "torch":
        return
    if str(array.layout) != "torch.strided" or array.is_nested or array.is_quantized:
        raise Error(f"the argument {name} is sparse, nested or quantized; opvet takes dense tensors")
    if array.device.type not in ("cpu", "cuda"):
        raise Error(f"the argument {name} is on the device {array.device}; opvet takes tensors on cpu and cuda")


def to_numpy(array: Any) -> np.ndarray:
    """A dtype that NumPy lacks becomes float32, which holds all its values."""
    is_outside = dtype_of(array) in OUTSIDE_NUMPY
    if framework_of(array) == "torch":
        return (array.detach().float() if is_outside else array).numpy(force=True)
    return np.asarray(array, np.float32 if is_outside else None)


def copy_of(array: Any) -> Any:
    return array.clone() if framework_of(array) == "torch" else array.copy()


def placement_of(array: Any) -> tuple[tuple[int, ...], int, int] | None:
    """Its strides, offset and extent, in entries. None where it is packed and aligned."""
    framework = framework_of(array)
    if framework == "jax" or 0 in array.shape:
        return None
    if framework == "torch":
        strides, offset = tuple(array.stride()), array.storage_offset() % ENTRIES_OF_ALIGNMENT
        if array.is_contiguous() and offset == 0:
            return None
    elif array.flags.c_contiguous or any(stride % array.itemsize for stride in array.strides):
        return None
    else:
        strides = tuple(stride // array.itemsize for stride in array.strides)
        offset = -sum((size - 1) * min(stride, 0) for size, stride in zip(array.shape, strides))
    return strides, offset, offset + sum((size - 1) * max(stride, 0) for size, stride in zip(array.shape, strides)) + 1


def read_like(like: Any, file: Path, shape: list[int], strides: list[int], offset: int) -> Any:
    """From packed bytes, with the framework, dtype and device of `like`, and the given layout."""
    size = like.element_size() if framework_of(like) == "torch" else like.dtype.itemsize
    bits = np.fromfile(file, f"i{size}").reshape(shape)
    if framework_of(like) == "jax":
        return sys.modules["jax"].device_put(bits.view(like.dtype), next(iter(like.devices())))
    memory = np.zeros(offset + sum(length * stride for length, stride in zip(shape, strides)) + 1, bits.dtype)
    view = np.lib.stride_tricks.as_strided(memory[offset:], shape, [stride * size for stride in strides])
    view[...] = bits
    if framework_of(like) == "numpy":
        return view.view(like.dtype)
    flat = sys.modules["torch"].from_numpy(memory).view(like.dtype).to(like.device)
    return flat.as_strided(shape, strides, offset).detach().requires_grad_(like.requires_grad)
