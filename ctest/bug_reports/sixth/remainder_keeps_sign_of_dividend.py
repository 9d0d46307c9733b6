"""The % operator is lowered to a truncating remainder, which keeps the sign of the dividend.
https://github.com/apache/tvm/issues/17881"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, y):
    return torch.remainder(wide(x), wide(y)).to(x.dtype)


class Remainder(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, bug):
        ctx.save_for_backward(torch.div(x, y, rounding_mode="trunc" if bug else "floor"))
        rest = torch.fmod(x, y)
        return rest if bug else torch.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)

    @staticmethod
    def backward(ctx, grad):
        return grad, -grad * ctx.saved_tensors[0], None


def kernel(x, y, *, bug):
    a, b = wide(x), wide(y)
    dtype = torch.result_type(a, b)
    return Remainder.apply(*torch.broadcast_tensors(a.to(dtype), b.to(dtype)), bug).to(x.dtype)


def arguments(sign=1.0):
    return torch.rand(4, 16) * 10, sign * (torch.rand(4, 16) + 1)


TRIGGER = {"sign": -1.0}
