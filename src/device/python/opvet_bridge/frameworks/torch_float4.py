"""PyTorch packs two codes of float4_e2m1fn in a byte, along the last axis and with the first in the low bits."""

import numpy as np
import torch

from ..arrays import PACKED_FLOAT4
from ..failure import Failure, Fault
from ..tensors import Shape, numpy_dtype

FLOAT4 = "float4_e2m1fn"


def unpacked_shape(shape: Shape) -> Shape:
    return (*shape[:-1], 2 * shape[-1]) if shape else (2,)


def packed_tensor(codes: np.ndarray) -> torch.Tensor:
    if not hasattr(torch, PACKED_FLOAT4) or not codes.shape or codes.shape[-1] % 2:
        raise Failure(Fault.UNSUPPORTED, f"PyTorch holds {FLOAT4} only with an even last axis, and from version 2.8")
    bits = codes.view(np.uint8)
    return torch.from_numpy(np.ascontiguousarray(bits[..., ::2] | bits[..., 1::2] << 4)).view(
        getattr(torch, PACKED_FLOAT4)
    )


def unpacked_codes(tensor: torch.Tensor) -> np.ndarray:
    bits = tensor.view(torch.uint8).numpy(force=True)
    return np.stack([bits & 15, bits >> 4], -1).reshape(unpacked_shape(bits.shape)).view(numpy_dtype(FLOAT4))
