"""The rounding correction in log1p divides infinity by infinity.
https://github.com/ml-explore/mlx/issues/574"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x):
    return torch.log1p(wide(x)).to(x.dtype)


class Log1p(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bug):
        ctx.save_for_backward(x)
        shifted = 1 + x
        # The quotient makes up for the rounding of the sum.
        out = torch.where(shifted == 1, x, shifted.log() * (x / (shifted - 1)))
        return out if bug else torch.where(shifted == torch.inf, shifted, out)

    @staticmethod
    def backward(ctx, grad):
        return grad / (1 + ctx.saved_tensors[0]), None


def kernel(x, *, bug):
    return Log1p.apply(wide(x), bug).to(x.dtype)


def arguments(last=1.5):
    x = torch.rand(4, 16)
    x[-1, -1] = last
    return (x,)


TRIGGER = {"last": torch.inf}
