"""With packed sequences, the weight gradient of a causal convolution is counted once for each batch row.
https://github.com/fla-org/flash-linear-attention/pull/955"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def lengths(x, cu_seqlens):
    return [x.shape[1]] * len(x) if cu_seqlens is None else cu_seqlens.diff().tolist()


def reference(x, weight, cu_seqlens=None):
    width, pieces = weight.shape[1], []
    for piece in wide(x).flatten(0, 1).split(lengths(x, cu_seqlens) or [0]):
        padded = F.pad(piece, (0, 0, width - 1, 0))
        pieces.append(sum(padded[tap : tap + len(piece)] * wide(weight)[:, tap] for tap in range(width)))
    return torch.cat(pieces).reshape(x.shape).to(x.dtype)


class Taps(torch.autograd.Function):
    @staticmethod
    def forward(ctx, windows, weight, spans):
        ctx.save_for_backward(windows, weight)
        ctx.spans = spans
        return (windows * weight).sum(1)

    @staticmethod
    def backward(ctx, grad):
        windows, weight = ctx.saved_tensors
        products = windows * grad[:, None]
        total = sum((products[span].sum(0) for span in ctx.spans), torch.zeros_like(weight))
        return grad[:, None] * weight, total.sum_to_size(weight.shape), None


def kernel(x, weight, cu_seqlens=None, *, bug):
    batch, length, _ = x.shape
    sizes = torch.tensor(lengths(x, cu_seqlens), dtype=torch.long)
    first = (sizes.cumsum(0) - sizes).repeat_interleave(sizes)
    source = torch.arange(batch * length)[:, None] + torch.arange(1 - weight.shape[1], 1)
    windows = wide(x).flatten(0, 1)[source.clamp(min=0)].masked_fill((source < first[:, None])[..., None], 0)
    # The grid has a batch axis. Programs for packed sequences take their tokens from cu_seqlens alone.
    if cu_seqlens is None:
        spans = [slice(b * length, (b + 1) * length) for b in range(batch)]
    else:
        spans = [slice(None)] * (batch if bug else 1)
    return Taps.apply(windows, wide(weight).T, spans).reshape(x.shape).to(x.dtype)


def arguments(batch=1):
    x, weight = torch.randn(batch, 32, 8, requires_grad=True), torch.randn(8, 4, requires_grad=True)
    return x, weight, torch.arange(0, batch * 32 + 1, 16, dtype=torch.int32)


TRIGGER = {"batch": 2}
