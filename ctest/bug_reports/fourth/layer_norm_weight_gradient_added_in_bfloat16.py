"""The backward of layer norm adds each row to the weight and bias gradients in their own low precision.
https://github.com/karpathy/llm.c/pull/476"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, weight, bias, eps=1e-5):
    return F.layer_norm(wide(x), x.shape[-1:], wide(weight), None if bias is None else wide(bias), eps).to(x.dtype)


class PerRow(torch.autograd.Function):
    @staticmethod
    def forward(ctx, parameter, rows, bug):
        ctx.saved = parameter.dtype, bug
        return wide(parameter).repeat(rows, 1)

    @staticmethod
    def backward(ctx, grad):
        dtype, bug = ctx.saved
        if not bug:
            return grad.sum(0).to(dtype), None, None
        total = grad.new_zeros(grad.shape[1], dtype=dtype)
        for row in grad:
            total = total + row.to(dtype)
        return total, None, None


def kernel(x, weight, bias, eps=1e-5, *, bug):
    rows = wide(x).reshape(x.shape[:-1].numel(), x.shape[-1])
    centered = rows - rows.mean(-1, keepdim=True)
    out = centered * (centered.square().mean(-1, keepdim=True) + eps).rsqrt() * PerRow.apply(weight, len(rows), bug)
    if bias is not None:
        out = out + PerRow.apply(bias, len(rows), bug)
    return out.reshape(x.shape).to(x.dtype)


def arguments(rows=8, dtype=torch.float32):
    return tuple(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((rows, 64), (64,), (64,)))


TRIGGER = {"rows": 2048, "dtype": torch.bfloat16}
