"""The graph of a front end whose dtypes and arrays are NumPy's."""

from typing import Any

import numpy as np

from ..tensors import numpy_dtype
from .values import Builder, DType, Value


class NumpyBuilder(Builder):
    def dtype(self, name: str) -> np.dtype:
        return numpy_dtype(name)

    def entries_of(self, tensor: Any) -> np.ndarray:
        return np.asarray(tensor)

    def broadcast_constant(self, entries: np.ndarray, dtype: DType | None = None) -> Value:
        """Without the entries that only repeat others along an axis."""
        distinct = entries
        for axis in range(entries.ndim if entries.size else 0):
            first = distinct.take([0], axis)
            if np.broadcast_to(first, distinct.shape).tobytes() == distinct.tobytes():
                distinct = first
        return self.constant(distinct, dtype).expand(entries.shape)
