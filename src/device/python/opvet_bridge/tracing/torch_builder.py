"""The graph of a trace in PyTorch's dtypes."""

from collections.abc import Callable

import numpy as np
import torch

from ..arrays import PACKED_FLOAT4, name_of_dtype
from ..building.values import Builder

HALF_TYPES = (torch.float16, torch.bfloat16)
FLOAT_TYPES = (*HALF_TYPES, torch.float32, torch.float64)


class TorchBuilder(Builder):
    def __init__(self, has_float64: bool, to_numpy: Callable[[torch.Tensor], np.ndarray]) -> None:
        super().__init__(has_float64)
        self.to_numpy = to_numpy

    def dtype(self, name: str) -> torch.dtype:
        return getattr(torch, name)

    def working_dtype(self, dtype: torch.dtype) -> torch.dtype:
        if dtype is torch.float32:  # a trace asks several times for each op
            return dtype
        return torch.uint8 if name_of_dtype(dtype) == PACKED_FLOAT4 else super().working_dtype(dtype)

    def entries_of(self, tensor: torch.Tensor) -> np.ndarray:
        return self.to_numpy(tensor)
