"""The graph of a trace in PyTorch's dtypes."""

from collections.abc import Callable

import numpy as np
import torch

from ..building.values import Builder

HALF_TYPES = (torch.float16, torch.bfloat16)
FLOAT_TYPES = (*HALF_TYPES, torch.float32, torch.float64)


class TorchBuilder(Builder):
    def __init__(self, has_float64: bool, to_numpy: Callable[[torch.Tensor], np.ndarray]) -> None:
        super().__init__(has_float64)
        self.to_numpy = to_numpy

    def dtype(self, name: str) -> torch.dtype:
        return getattr(torch, name)

    def entries_of(self, tensor: torch.Tensor) -> np.ndarray:
        return self.to_numpy(tensor)
