"""The backward of nearest upsampling overwrites the gradient that other uses of its input have left.
https://github.com/huggingface/candle/pull/3507"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, factors):
    source = wide(x)
    return torch.cat([source.repeat_interleave(factor, -1) for factor in factors], -1).to(x.dtype)


class Upsample(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factors, bug):
        ctx.saved = x.shape, factors, bug
        return torch.cat([x[..., torch.arange(x.shape[-1] * f) // f] for f in factors], -1)

    @staticmethod
    def backward(ctx, grad):
        shape, factors, bug = ctx.saved
        stored = grad.new_zeros(shape)
        parts = grad.split([shape[-1] * f for f in factors], -1)
        # The uses of the input are visited in reverse and share one gradient slot.
        for factor, part in reversed(list(zip(factors, parts))):
            summed = part.reshape(*shape, factor).sum(-1)
            stored = summed if bug else stored + summed
        return stored, None, None


def kernel(x, factors, *, bug):
    return Upsample.apply(wide(x), tuple(factors), bug).to(x.dtype)


def arguments(factors=(2,)):
    return torch.randn(2, 3, 8, requires_grad=True), factors


TRIGGER = {"factors": (2, 3)}
