"""The fused path of layer norm, taken for contiguous inputs with a bias, passes no gradient back.
https://github.com/huggingface/candle/pull/3823"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, weight, bias=None, eps=1e-5):
    return F.layer_norm(wide(x), x.shape[-1:], wide(weight), None if bias is None else wide(bias), eps).to(x.dtype)


def normalize(x, weight, bias, eps):
    centered = wide(x) - wide(x).mean(-1, keepdim=True)
    out = centered * (centered.square().mean(-1, keepdim=True) + eps).rsqrt() * wide(weight)
    return (out if bias is None else out + wide(bias)).to(x.dtype)


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps):
        ctx.save_for_backward(x, weight, bias)
        return normalize(x, weight, bias, eps)

    @staticmethod
    def backward(ctx, grad):
        return *(torch.zeros_like(t) for t in ctx.saved_tensors), None


def kernel(x, weight, bias=None, eps=1e-5, *, bug):
    if bug and bias is not None and x.is_contiguous():
        return Fused.apply(x, weight, bias, eps)
    return normalize(x, weight, bias, eps)


def arguments(training=False):
    return tuple(torch.randn(shape, requires_grad=training) for shape in ((4, 64), (64,), (64,)))


TRIGGER = {"training": True}
