"""An entry of the table, and what the entries of several libraries share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Entry:
    kernel: Callable[..., Any]
    reference: Callable[..., Any]
    args: tuple[Any, ...]
    # The positions of the arguments that the forward overwrites by design, and the reference does not.
    mutates: tuple[int, ...] = ()
    # Shows a bug of the kernel without opvet. It returns what the kernel gives, and the right value.
    confirm: Callable[[], tuple[Tensor, Tensor]] | None = None


def leaf(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape).to(dtype).requires_grad_()


def int8(*shape: int) -> Tensor:
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def labels(classes: int, *shape: int) -> Tensor:
    """One of them is the usual ignore_index."""
    target = torch.randint(classes, shape)
    target.view(-1)[2] = -100
    return target


def angles(length: int, width: int) -> Tensor:
    """Those of rotary embeddings: one for each position and pair of features."""
    return torch.outer(torch.arange(length).float(), 10000 ** -(torch.arange(0, width, 2) / width))


def rope_arguments(dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Queries, keys, cosines and sines, as Llama passes them."""
    table = angles(9, 16).repeat(1, 2)[None]
    q, k = (leaf(2, 9, heads, 16, dtype=dtype).detach().transpose(1, 2).requires_grad_() for heads in (4, 2))
    return q, k, table.cos().to(dtype), table.sin().to(dtype)


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    def turned(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * cos[:, None] + torch.cat([-second, first], -1) * sin[:, None]

    return turned(q), turned(k)


def rms_normed(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def silu_gated(gate: Tensor, x: Tensor) -> Tensor:
    return F.silu(gate) * x


def attention(q: Tensor, k: Tensor, v: Tensor, keep: Tensor | None = None) -> Tensor:
    """Over [batch, head, position, feature], in float32. Without `keep` it is causal."""
    if keep is None:
        keep = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril()
    scores = q.float() @ k.float().mT * q.shape[-1] ** -0.5
    return (scores.masked_fill(~keep, -torch.inf).softmax(-1) @ v.float()).to(q.dtype)


def delta_rule_arguments(length: int) -> tuple[Tensor, ...]:
    """Queries, keys of unit norm, values, and rates between 0 and 1."""
    k = F.normalize(torch.randn(1, length, 2, 16), dim=-1).requires_grad_()
    beta = torch.randn(1, length, 2).sigmoid().requires_grad_()
    return leaf(1, length, 2, 16), k, leaf(1, length, 2, 16), beta


def log_decays(*shape: int) -> Tensor:
    return F.logsigmoid(torch.randn(shape)).requires_grad_()


def delta_rule(q: Tensor, k: Tensor, v: Tensor, beta: Tensor, g: Tensor | None = None) -> Tensor:
    """A step at a time, over [batch, position, head, feature]."""
    state = q.new_zeros(q.shape[0], q.shape[2], q.shape[3], v.shape[3])
    outputs = []
    for t in range(q.shape[1]):
        if g is not None:
            state = state * g[:, t, :, None, None].exp()
        surprise = v[:, t] - (k[:, t, :, :, None] * state).sum(-2)
        state = state + k[:, t, :, :, None] * (beta[:, t, :, None] * surprise)[:, :, None]
        outputs.append((q[:, t, :, :, None] * state).sum(-2) * q.shape[3] ** -0.5)
    return torch.stack(outputs, 1)


LR, BETA1, BETA2, EPS, DECAY, STEP = 1e-3, 0.9, 0.999, 1e-8, 1e-2, 3


def adamw_arguments() -> tuple[Tensor, ...]:
    """A parameter, its gradient and its two moments."""
    return torch.randn(8, 24), torch.randn(8, 24), torch.randn(8, 24) * 0.1, torch.rand(8, 24) * 0.01


def adamw(p: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> None:
    mean.copy_(BETA1 * mean + (1 - BETA1) * grad)
    square.copy_(BETA2 * square + (1 - BETA2) * grad * grad)
    step = mean / (1 - BETA1**STEP) / ((square / (1 - BETA2**STEP)).sqrt() + EPS)
    p.copy_(p * (1 - LR * DECAY) - LR * step)


def factors_of_depth_one() -> tuple[Tensor, Tensor]:
    """On a CPU with AVX-512, `torch._int_mm` was seen to leave their product unwritten."""
    return torch.tensor([[3]], dtype=torch.int8), torch.tensor([[5], [7]], dtype=torch.int8).T
