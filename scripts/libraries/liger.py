"""liger-kernel's Triton kernels."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from liger_kernel.transformers import functional as liger
from torch import Tensor

from . import entry
from .entry import Entry, labels, leaf, rms_normed, silu_gated


def rms_norm() -> Entry:
    return Entry(lambda x, w: liger.liger_rms_norm(x, w, 1e-6), rms_normed, (leaf(2, 5, 48), leaf(48)))


def fused_add_rms_norm() -> Entry:
    return Entry(
        lambda x, residual, w: liger.liger_fused_add_rms_norm(x, residual, w, 1e-6),
        lambda x, residual, w: (rms_normed(x + residual, w), x + residual),
        (leaf(2, 5, 48), leaf(2, 5, 48), leaf(48)),
    )


def layer_norm() -> Entry:
    return Entry(
        lambda x, w, b: liger.liger_layer_norm(x, w, b, 1e-6),
        lambda x, w, b: F.layer_norm(x, x.shape[-1:], w, b, 1e-6),
        (leaf(2, 5, 48), leaf(48), leaf(48)),
    )


def group_norm() -> Entry:
    def kernel(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return liger.liger_group_norm(x, w, b, x.shape[1], 3, 1e-6)

    def reference(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return F.group_norm(x, 3, w, b, 1e-6)

    def large_mean() -> tuple[Tensor, Tensor]:
        args = torch.tensor([3000, 3000.5]).repeat(1, 3, 1), torch.ones(3), torch.zeros(3)
        return kernel(*args), reference(*args)

    return Entry(kernel, reference, (leaf(2, 6, 20), leaf(6), leaf(6)), confirm=large_mean)


def swiglu() -> Entry:
    return Entry(liger.liger_swiglu, silu_gated, tuple(leaf(2, 5, 48, dtype=torch.float16) for _ in range(2)))


def geglu() -> Entry:
    return Entry(liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b, (leaf(2, 5, 48), leaf(2, 5, 48)))


def softmax() -> Entry:
    return Entry(liger.liger_softmax, lambda x: x.softmax(-1), (leaf(6, 40),))


def sparsemax() -> Entry:
    def reference(x: Tensor) -> Tensor:
        ranked = x.sort(-1, descending=True).values
        thresholds = (ranked.cumsum(-1) - 1) / torch.arange(1, x.shape[-1] + 1)
        support = (ranked > thresholds).sum(-1, keepdim=True).clamp(min=1)
        return (x - thresholds.gather(-1, support - 1)).relu()

    return Entry(liger.liger_sparsemax, reference, (leaf(6, 40),))


def rope() -> Entry:
    return Entry(liger.liger_rope, entry.rope, entry.rope_arguments(torch.float32), mutates=(0, 1))


def cross_entropy() -> Entry:
    def transposed_logits() -> tuple[Tensor, Tensor]:
        def gradient(loss: Callable[..., Tensor]) -> Tensor:
            logits = torch.tensor([[1.0, 2], [1, 2]]).T.requires_grad_()
            return torch.autograd.grad(loss(logits, torch.tensor([0, 0])), logits)[0]

        return gradient(liger.liger_cross_entropy), gradient(F.cross_entropy)

    args = (leaf(6, 40), labels(40, 6))
    return Entry(liger.liger_cross_entropy, F.cross_entropy, args, mutates=(0,), confirm=transposed_logits)


def fused_linear_cross_entropy() -> Entry:
    def reference(x: Tensor, w: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(x @ w.T, target)

    def frozen_input() -> tuple[Tensor, Tensor]:
        def gradient(loss: Callable[..., Tensor]) -> Tensor:
            w = torch.zeros(2, 1, requires_grad=True)
            return torch.autograd.grad(loss(torch.ones(1, 1), w, torch.tensor([0])), w, materialize_grads=True)[0]

        return gradient(liger.liger_fused_linear_cross_entropy), gradient(reference)

    args = (leaf(6, 16), leaf(40, 16), labels(40, 6))
    return Entry(liger.liger_fused_linear_cross_entropy, reference, args, confirm=frozen_input)


def kl_div() -> Entry:
    return Entry(
        lambda x, target: liger.liger_kl_div(x, target, reduction="batchmean"),
        lambda x, target: F.kl_div(x, target, reduction="batchmean"),
        (torch.randn(6, 40).log_softmax(-1).requires_grad_(), torch.randn(6, 40).softmax(-1)),
    )


def jsd() -> Entry:
    def reference(log_q: Tensor, log_p: Tensor) -> Tensor:
        q, p = log_q.exp(), log_p.exp()
        log_mean = ((p + q) / 2).log()
        return (p * (log_p - log_mean) + q * (log_q - log_mean)).sum() / (2 * len(p))

    log_q, log_p = torch.randn(2, 6, 40).log_softmax(-1)
    return Entry(liger.liger_jsd, reference, (log_q.clone().requires_grad_(), log_p.clone()))


def tvd() -> Entry:
    return Entry(
        lambda p, q: liger.liger_tvd(p, q, reduction="batchmean"),
        lambda p, q: (p - q).abs().sum() / (2 * len(p)),
        (torch.randn(6, 40).softmax(-1).requires_grad_(), torch.randn(6, 40).softmax(-1)),
    )


ENTRIES = [
    rms_norm,
    fused_add_rms_norm,
    layer_norm,
    group_norm,
    swiglu,
    geglu,
    softmax,
    sparsemax,
    rope,
    cross_entropy,
    fused_linear_cross_entropy,
    kl_div,
    jsd,
    tvd,
]
