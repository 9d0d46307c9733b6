"""Plain PyTorch versions of three fused ops. opvet traces them, and judges kernels.py by the traces."""

import torch
from torch import Tensor

FRAMEWORK = "torch"


def rope(x: Tensor, positions: Tensor, *, base: float) -> Tensor:
    half = x.shape[-1] // 2
    angles = positions[:, None, None] * base ** (-torch.arange(half) / half)
    first, second = x.float().split(half, -1)
    turned = [first * angles.cos() - second * angles.sin(), second * angles.cos() + first * angles.sin()]
    return torch.cat(turned, -1).to(x.dtype)


def route(logits: Tensor, *, k: int) -> tuple[Tensor, Tensor]:
    weights, experts = logits.float().softmax(-1).topk(k)
    return weights / weights.sum(-1, keepdim=True), experts


def quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    scales = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10) / 448
    return (x / scales).clamp(-448, 448).to(torch.float8_e4m3fn), scales
