"""PyTorch's own kernels for the CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.adamw import adamw as functional_adamw

from .entry import BETA1, BETA2, DECAY, EPS, LR, STEP, Entry, adamw, adamw_arguments, attention, leaf


def causal_attention() -> Entry:
    return Entry(
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        attention,
        tuple(leaf(2, 3, 17, 16, dtype=torch.bfloat16) for _ in range(3)),
    )


def masked_attention() -> Entry:
    keep = (torch.rand(17, 17) < 0.5) | torch.eye(17, dtype=torch.bool)
    return Entry(F.scaled_dot_product_attention, attention, (*(leaf(2, 3, 17, 16) for _ in range(3)), keep))


def fused_adamw() -> Entry:
    def kernel(p: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> None:
        tensors: list[list[Tensor]] = [[p], [grad], [mean], [square], [], [torch.tensor(STEP - 1.0)]]
        functional_adamw(
            *tensors,
            fused=True,
            amsgrad=False,
            beta1=BETA1,
            beta2=BETA2,
            lr=LR,
            weight_decay=DECAY,
            eps=EPS,
            maximize=False,
        )

    def transposed_gradient() -> tuple[Tensor, Tensor]:
        def stepped(fused: bool) -> Tensor:
            p = torch.zeros(2, 2, requires_grad=True)
            p.grad = torch.tensor([[1.0, 1], [-1, 1]]).T
            torch.optim.AdamW([p], lr=1, fused=fused).step()
            return p.detach()

        return stepped(True), stepped(False)

    return Entry(kernel, adamw, adamw_arguments(), confirm=transposed_gradient)


def as_strided_scatter() -> Entry:
    """It replaces every other entry, from the second on."""

    def kernel(x: Tensor, source: Tensor) -> Tensor:
        # The stride and the offset count in x's storage, so it gets its own.
        return torch.as_strided_scatter(x.clone(), source, source.shape, (2,), 1)

    def reference(x: Tensor, source: Tensor) -> Tensor:
        return x.index_copy(0, torch.arange(len(source)) * 2 + 1, source)

    def gradient() -> tuple[Tensor, Tensor]:
        x = torch.zeros(4, requires_grad=True)
        got, right = (torch.autograd.grad(one(x, torch.zeros(2)).sum(), x)[0] for one in (kernel, reference))
        return got, right

    return Entry(kernel, reference, (leaf(20), leaf(7)), confirm=gradient)


def searchsorted() -> Entry:
    return Entry(
        torch.searchsorted,
        lambda table, x: (table < x[..., None]).sum(-1),
        (torch.randn(30).sort().values, torch.randn(6, 40)),
    )


def fft_convolution() -> Entry:
    def kernel(x: Tensor, w: Tensor) -> Tensor:
        n = 2 * x.shape[-1]
        return torch.fft.irfft(torch.fft.rfft(x, n) * torch.fft.rfft(w, n), n)[..., : n // 2]

    def reference(x: Tensor, w: Tensor) -> Tensor:
        return F.conv1d(F.pad(x, (x.shape[-1] - 1, 0)), w.flip(-1)[:, None], groups=len(w))

    return Entry(kernel, reference, (leaf(2, 3, 24), leaf(3, 24)))


def solve_triangular() -> Entry:
    lower = torch.randn(8, 8).tril(-1) / 4 + torch.diag(torch.rand(8) + 1)
    return Entry(lambda a, b: torch.linalg.solve_triangular(a, b, upper=False), torch.linalg.solve, (lower, leaf(8, 5)))


def embedding_bag() -> Entry:
    return Entry(
        lambda index, table, weights: F.embedding_bag(index, table, mode="sum", per_sample_weights=weights),
        lambda index, table, weights: (table[index] * weights[..., None]).sum(1),
        (torch.randint(30, (6, 5)), leaf(30, 16), leaf(6, 5)),
    )


ENTRIES = [
    causal_attention,
    masked_attention,
    fused_adamw,
    as_strided_scatter,
    searchsorted,
    fft_convolution,
    solve_triangular,
    embedding_bag,
]
