"""The catalogue in PyTorch, for float64 tensors. Where PyTorch's own op is wrong, plain ops stand in for it."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    if transpose_x:
        x = x[:, None] if x.ndim == 1 else x.mT
    if transpose_y:
        y = y[None, :] if y.ndim == 1 else y.mT
    return x @ y


def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False) -> Tensor:
    """PyTorch gives the unused triangle a gradient, so it is masked first."""
    return torch.cholesky_solve(x, y.triu() if upper else y.tril(), upper=upper)


def det(x: Tensor) -> Tensor:
    """Leibniz's formula, since PyTorch's gradient is wrong at a singular matrix."""
    n = x.shape[-1]
    terms = []
    for order in itertools.permutations(range(n)):
        inversions = sum(a > b for a, b in itertools.combinations(order, 2))
        terms.append((-1) ** inversions * math.prod(x[..., row, order[row]] for row in range(n)))
    return torch.stack(terms).sum(0)


def bce_loss(x: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean") -> Tensor:
    """The value of PyTorch's op. Its gradient floor is a float32, so the gradient comes from the formula."""
    fixed, label = x.detach(), label.detach()
    loss = functional.binary_cross_entropy(fixed, label, reduction="none")
    floored = fixed * (1 - fixed) < 1e-12
    inside = torch.where(floored, 0.5, x)
    slope = torch.where(floored, x * (fixed - label) / 1e-12, -label * inside.log() - (1 - label) * (-inside).log1p())
    loss = (loss + (slope - slope.detach())) * (1 if weight is None else weight.detach())
    return loss if reduction == "none" else getattr(loss, reduction)()


def reduction_by(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axes: list[int] | None = None, keepdims: bool = False) -> Tensor:
        return x.clone() if axes == [] else function(x, axes or list(range(x.ndim)), keepdim=keepdims)

    return reduce


def slice_axes(x: Tensor, axes: list[int], starts: list[int], ends: list[int]) -> Tensor:
    subscript = [slice(None)] * x.ndim
    for axis, start, end in zip(axes, starts, ends, strict=True):
        subscript[axis] = slice(start, end)
    return x[tuple(subscript)]


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, causal: bool = False, scale: float | None = None
) -> Tensor:
    mask = None if mask is None else mask.detach()
    return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale)


OPS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in ("add", "sub", "mul", "div", "maximum", "where", "diag_embed")},
    **{name: getattr(torch, name) for name in ("neg", "abs", "exp", "log", "sqrt", "tanh", "sigmoid", "relu")},
    **{name: getattr(torch.linalg, name) for name in ("cholesky", "inv", "qr", "eigh")},
    **{name: getattr(functional, name) for name in ("silu", "gelu", "cross_entropy", "conv2d")},
    "matmul": matmul,
    "svd": lambda x, full_matrices=False: torch.linalg.svd(x, full_matrices),
    "cholesky_solve": cholesky_solve,
    "bce_loss": bce_loss,
    "sum": reduction_by(torch.sum),
    "mean": reduction_by(torch.mean),
    "max": reduction_by(torch.amax),
    "logsumexp": reduction_by(torch.logsumexp),
    "cumsum": lambda x, axis=-1: x.cumsum(axis),
    "reshape": torch.reshape,
    "transpose": lambda x, perm=None: x.permute(perm or list(reversed(range(x.ndim)))),
    "slice": slice_axes,
    "concat": lambda x, y, axis=0: torch.cat([x, y], axis),
    "cast": lambda x, to: x + (x.to(getattr(torch, to)).double() - x).detach().nan_to_num(0, math.inf, -math.inf),
    "gather": lambda x, index, axis=0: x[(slice(None),) * (axis % x.ndim) + (index,)],
    "softplus": lambda x: functional.softplus(x, threshold=700),
    "softmax": lambda x, axis=-1: x.softmax(axis),
    "log_softmax": lambda x, axis=-1: x.log_softmax(axis),
    "layer_norm": lambda x, weight=None, bias=None, eps=1e-5: functional.layer_norm(x, x.shape[-1:], weight, bias, eps),
    "rms_norm": lambda x, weight=None, eps=1e-6: functional.rms_norm(x, x.shape[-1:], weight, eps),
    "bce_with_logits": lambda x, label, **attrs: functional.binary_cross_entropy_with_logits(
        x, label.detach(), **attrs
    ),
    "max_pool2d": lambda x, kernel, **attrs: functional.max_pool2d(x, kernel, **attrs),
    "avg_pool2d": lambda x, kernel, **attrs: functional.avg_pool2d(x, kernel, **attrs),
    "attention": attention,
    "triangular_solve": lambda a, b, upper=False: torch.linalg.solve_triangular(a, b, upper=upper),
    "solve": lambda a, b: torch.linalg.solve(a, b.expand(*a.shape[:-2], *b.shape[-2:]) if b.ndim < a.ndim else b),
    "det": det,
}
