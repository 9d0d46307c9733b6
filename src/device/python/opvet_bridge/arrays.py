"""PyTorch, JAX and NumPy arrays, and the real ones that stand for them inside opvet. It imports no framework."""

import enum
import functools
import sys
from typing import Any

import numpy as np

PACKED_FLOAT4 = "float4_e2m1fn_x2"  # PyTorch's, with two codes in a byte
COMPLEX = ("complex32", "complex64", "complex128")
# The commonest classes, since each call of a kernel asks dozens of times.
FRAMEWORK_OF_CLASS: dict[Any, str | None] = {
    np.ndarray: "numpy",
    **dict.fromkeys((type(None), bool, int, float, str, tuple, list, dict)),
}


def framework_of(value: Any) -> str | None:
    """None for what is no array."""
    cls = type(value)
    if cls in FRAMEWORK_OF_CLASS:
        return FRAMEWORK_OF_CLASS[cls]
    if isinstance(value, tensor := getattr(sys.modules.get("torch"), "Tensor", ())):
        return FRAMEWORK_OF_CLASS.setdefault(tensor, "torch")
    if isinstance(value, getattr(sys.modules.get("jax"), "Array", ())):
        return "jax"
    return "numpy" if isinstance(value, np.ndarray) else None


@functools.cache
def name_of_dtype(dtype: Any) -> str:
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")


def dtype_of(array: Any) -> str:
    return name_of_dtype(array.dtype)


def is_complex(value: Any) -> bool:
    return isinstance(value, np.complexfloating) or (framework_of(value) is not None and dtype_of(value) in COMPLEX)


def as_pairs(array: Any) -> Any:
    """A complex array as reals, with a last axis for the two parts. Autograd follows it."""
    if framework_of(array) == "torch":
        return sys.modules["torch"].view_as_real(array.resolve_conj())
    if framework_of(array) == "jax":
        return sys.modules["jax"].numpy.stack([array.real, array.imag], -1)
    array = np.asarray(array)
    return array[..., None].view(array.real.dtype)


def as_complex(pairs: Any) -> Any:
    """It shares their memory where the two parts lie side by side. Any other layout gives a copy that is not packed."""
    if pairs.shape[-1:] != (2,):
        raise ValueError("the last axis of a complex tensor has its two parts")
    if framework_of(pairs) == "jax":
        return sys.modules["jax"].lax.complex(pairs[..., 0], pairs[..., 1])
    if framework_of(pairs) == "numpy":
        if pairs.strides[-1] == pairs.itemsize:
            return pairs.view(f"c{2 * pairs.itemsize}")[..., 0]
        return np.repeat(as_complex(pairs.copy())[..., None], 2, -1)[..., 0]
    torch = sys.modules["torch"]
    *outer, inner = pairs.stride()
    if inner == 1 and not any(step % 2 for step in (*outer, pairs.storage_offset())):
        return torch.view_as_complex(pairs)
    joined = torch.complex(pairs[..., 0], pairs[..., 1])
    return joined.mT.contiguous().mT if joined.ndim > 1 else torch.stack([joined, joined], -1)[..., 0]


class Form(enum.Enum):
    """What an input of opvet's stands for."""

    ITSELF = enum.auto()
    COMPLEX = enum.auto()
    CONJUGATE_VIEW = enum.auto()  # the pairs are those in memory
    PACKED_FLOAT4 = enum.auto()  # as its bytes

    @classmethod
    def of(cls, array: Any) -> "Form":
        if is_complex(array):
            return cls.CONJUGATE_VIEW if framework_of(array) == "torch" and array.is_conj() else cls.COMPLEX
        return cls.PACKED_FLOAT4 if dtype_of(array) == PACKED_FLOAT4 else cls.ITSELF

    @property
    def has_pairs(self) -> bool:
        return self in (Form.COMPLEX, Form.CONJUGATE_VIEW)

    def input_for(self, array: Any) -> Any:
        """In the same memory. It has no history, and requires a gradient if the array does."""
        if self == Form.ITSELF:
            return array
        if framework_of(array) != "torch":
            return as_pairs(array)
        if self == Form.PACKED_FLOAT4:
            return array.view(sys.modules["torch"].uint8)
        in_memory = array.detach().conj() if self == Form.CONJUGATE_VIEW else array.detach()
        return as_pairs(in_memory).detach().requires_grad_(array.requires_grad)

    def array_for(self, given: Any) -> Any:
        if self == Form.PACKED_FLOAT4:
            return given.view(getattr(sys.modules["torch"], PACKED_FLOAT4))
        if self == Form.CONJUGATE_VIEW:
            return as_complex(given).conj()
        return as_complex(given) if self == Form.COMPLEX else given
