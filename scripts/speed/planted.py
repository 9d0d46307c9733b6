"""Kernels of the benchmark's workloads in which one entry of x's gradient is 1% too large."""

from typing import Any

import torch
from torch import Tensor

FRAMEWORK = "torch"


def planted_entry(count: int) -> int:
    return count * 5 // 11


def with_fault(x: Tensor) -> Tensor:
    excess = torch.zeros(x.numel(), dtype=x.dtype)
    excess[planted_entry(x.numel())] = 0.01
    return x + excess.view(x.shape) * (x - x.detach())


def matmul(x: Tensor, y: Tensor, **_: Any) -> Tensor:
    return with_fault(x) @ y


def bce_loss(x: Tensor, label: Tensor, weight: None, *, reduction: str) -> Tensor:
    return torch.nn.functional.binary_cross_entropy(with_fault(x), label.detach(), reduction=reduction)


def cholesky_solve(x: Tensor, y: Tensor, **_: Any) -> Tensor:
    return torch.cholesky_solve(with_fault(x), y.tril())


def svd(x: Tensor, *, full_matrices: bool) -> tuple[Tensor, ...]:
    return tuple(torch.linalg.svd(with_fault(x), full_matrices))
