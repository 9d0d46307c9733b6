"""What the libraries' Triton kernels need to run without a GPU."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import autotuner, interpreter


def as_tensor(values: np.ndarray, dtype: tl.dtype) -> tl.tensor:
    return tl.tensor(interpreter.TensorHandle(values, dtype.scalar), dtype)


def tensor_range(*bounds: Any) -> Iterator[tl.tensor]:
    """Counts in tensors, as a compiled kernel does."""
    return (as_tensor(np.array([count], np.int32), tl.int32) for count in range(*bounds))


def patch_interpreter() -> None:
    """Call this before a library is imported."""
    # The interpreter has no libdevice.
    libdevice.rsqrt = lambda x: tl.rsqrt(x)
    libdevice.tanh = lambda x: as_tensor(np.tanh(x.handle.data), x.type)
    # It leaves a float argument a Python float. A compiled kernel gets a float32 tensor.
    convert = interpreter._implicit_cvt
    interpreter._implicit_cvt = lambda x: (
        as_tensor(np.array([x], np.float32), tl.float32) if isinstance(x, float) else convert(x)
    )
    # The autotuner's benchmark needs a GPU. When all times are equal, it takes the first configuration.
    autotuner.Autotuner._bench = lambda *args, **kwargs: [1.0, 1.0, 1.0]
