"""The gradient of a truncated remainder for its divisor floors the quotient, which is wrong for mixed signs.
https://github.com/jax-ml/jax/pull/11469"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, y):
    return torch.fmod(wide(x), wide(y)).to(x.dtype)


class Remainder(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, bug):
        ctx.save_for_backward(x, y)
        ctx.bug = bug
        return torch.fmod(x.abs(), y.abs()).copysign(x)

    @staticmethod
    def backward(ctx, grad):
        x, y = ctx.saved_tensors
        return grad, -grad * ((x / y).floor() if ctx.bug else (x / y).trunc()), None


def kernel(x, y, *, bug):
    dtype = torch.result_type(wide(x), wide(y))
    return Remainder.apply(*torch.broadcast_tensors(x.to(dtype), y.to(dtype)), bug).to(x.dtype)


def arguments(low=0.0):
    return low + 10 * torch.rand(4, 16), 1 + torch.rand(4, 16)


TRIGGER = {"low": -5.0}
