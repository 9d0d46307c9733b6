"""PyTorch, JAX and NumPy arrays, as far as they pass between the caller and opvet. It imports no framework."""

import enum
import math
import sys
from typing import Any

import numpy as np
from opvet_bridge.arrays import COMPLEX, PACKED_FLOAT4, Form, dtype_of, framework_of
from opvet_bridge.tensors import FLOATS, MINIFLOATS, OUTSIDE_NUMPY

INTEGERS = tuple(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u"))
DTYPES = (*FLOATS, *INTEGERS, "bool", *COMPLEX, *MINIFLOATS, PACKED_FLOAT4)
PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, slice, range, enum.Enum, np.generic, np.dtype, type)


def is_plain(value: Any) -> bool:
    """Whether `==` compares it."""
    torch = sys.modules.get("torch")
    torch_types = (torch.dtype, torch.device, torch.layout, torch.memory_format) if torch else ()
    return isinstance(value, PLAIN_TYPES + torch_types) or value is Ellipsis


def bytes_in(array: Any) -> int:
    return math.prod(array.shape) * array.dtype.itemsize


def device_of(array: Any) -> str:
    """As the FRAMEWORK of a kernel file has it after the colon."""
    if framework_of(array) == "jax":
        return "cuda" if any(device.platform == "gpu" for device in array.devices()) else "cpu"
    return str(array.device) if framework_of(array) == "torch" else "cpu"


def is_wrapper(array: Any) -> bool:
    """A tensor subclass that answers ops itself, and may have no entries of its own."""
    if framework_of(array) != "torch" or type(array) is (torch := sys.modules["torch"]).Tensor:
        return False
    return torch._C._dispatch_keys(array).has(torch._C.DispatchKey.Python)


def why_unreadable(array: Any) -> str | None:
    """What keeps opvet from its entries, as words that follow its name."""
    if dtype_of(array) not in DTYPES:
        return f"has the dtype {dtype_of(array)}; opvet has {', '.join(DTYPES)}"
    if isinstance(array, np.ma.MaskedArray) or is_wrapper(array):
        return f"is a {type(array).__name__}, whose entries opvet cannot read"
    if framework_of(array) == "torch" and (array.is_nested or array.is_meta):
        return "is nested" if array.is_nested else "is on the device meta, and has no entries"
    return None


def why_uncopyable(array: Any) -> str | None:
    """What keeps opvet from giving a kernel a copy that is just like it."""
    if reason := why_unreadable(array):
        return reason
    if framework_of(array) == "torch" and str(array.layout) != "torch.strided":
        return f"has the layout {array.layout}; opvet takes dense tensors"
    if framework_of(array) == "torch" and array.is_neg():
        return "is negated lazily; pass its resolve_neg()"
    if framework_of(array) == "numpy" and not (array.dtype.isnative and array.flags.aligned):
        return "is not aligned, or not in this machine's byte order"
    return None


def to_numpy(array: Any) -> np.ndarray:
    """A dtype that NumPy lacks becomes float32, which holds all its values."""
    is_outside = dtype_of(array) in OUTSIDE_NUMPY
    if framework_of(array) == "torch":
        host = array.detach().as_subclass(sys.modules["torch"].Tensor).cpu()
        if dtype_of(host) in (PACKED_FLOAT4, "complex32"):
            return to_numpy(Form.of(host).input_for(host))
        return (host.float() if is_outside else host).numpy(force=True)
    return np.asarray(array, np.float32 if is_outside else None)


def copy_of(array: Any) -> Any:
    """Without a history."""
    return array.detach().clone() if framework_of(array) == "torch" else array.copy()


def have_same_entries(a: Any, b: Any) -> bool:
    return a.shape == b.shape and to_numpy(a).tobytes() == to_numpy(b).tobytes()
