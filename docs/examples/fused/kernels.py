"""Stand-ins for fused kernels. Each is right, though it rounds or breaks ties otherwise than its reference."""

import math

import torch
from torch import Tensor

FRAMEWORK = "torch"
DTYPES = ["float32", "bfloat16"]


def rope(x: Tensor, positions: Tensor, *, base: float) -> Tensor:
    half = x.shape[-1] // 2
    lanes = torch.arange(2 * half)
    angles = positions[:, None, None] / torch.exp2(lanes % half * (math.log2(base) / half))
    wide = x.float()
    partner = wide.roll(half, -1) * torch.where(lanes < half, -1, 1)
    return (wide * angles.cos() + partner * angles.sin()).to(x.dtype)


def route(logits: Tensor, *, k: int) -> tuple[Tensor, Tensor]:
    experts = logits.argsort(stable=True).flip(-1)[:, :k]  # the last of equals wins
    return logits.float().gather(-1, experts).softmax(-1), experts


def quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    largest = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10)
    return (x * (448 / largest)).clamp(-448, 448).to(torch.float8_e4m3fn), largest * (1 / 448)
