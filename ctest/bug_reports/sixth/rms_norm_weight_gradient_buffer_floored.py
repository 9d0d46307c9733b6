"""RMSNorm sizes its buffer of partial weight gradients by floor division, so the last block of rows is lost.
https://github.com/BobMcDear/attorch/issues/18"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, weight, eps=1e-5):
    values = wide(x)
    return (values * (values.square().mean(-1, keepdim=True) + eps).rsqrt() * wide(weight)).to(x.dtype)


class WeightPerRow(torch.autograd.Function):
    @staticmethod
    def forward(ctx, weight, rows, bug):
        ctx.bug = bug
        return weight.repeat(rows, 1)

    @staticmethod
    def backward(ctx, grad):
        rows, features = grad.shape
        # A program takes several rows only in a large batch of narrow rows.
        block = min(1 << (max(rows // 1024, 1) - 1).bit_length(), 128) if features < 64 else 1
        programs = -(-rows // block)
        partial = grad.new_zeros(programs, features).index_add(0, torch.arange(rows) // block, grad)
        # A store past the end of the buffer is not summed.
        return partial[: rows // block if ctx.bug else programs].sum(0), None, None


def kernel(x, weight, eps=1e-5, *, bug):
    if weight.shape != x.shape[-1:]:
        raise ValueError("expected one weight per feature")
    rows = wide(x).reshape(x.shape[:-1].numel(), x.shape[-1])
    normed = rows * (rows.square().mean(-1, keepdim=True) + eps).rsqrt()
    return (normed * WeightPerRow.apply(wide(weight), len(rows), bug)).reshape(x.shape).to(x.dtype)


def arguments(rows=8):
    return torch.randn(rows, 32, requires_grad=True), torch.randn(32, requires_grad=True)


TRIGGER = {"rows": 4099}
