"""The gradient of a power by its exponent is NaN at a zero base. https://github.com/ml-explore/mlx/issues/628"""

import torch


def reference(a, b):
    return a**b


class Power(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b, bug):
        ctx.save_for_backward(a, b)
        ctx.bug = bug
        return a**b

    @staticmethod
    def backward(ctx, d_out):
        a, b = ctx.saved_tensors
        d_a = torch.where(b == 0, 0, d_out * (b * a ** (b - 1)))
        slope = a**b * a.log()
        if not ctx.bug:
            slope = slope.masked_fill((a == 0) & (b >= 0), 0)
        return d_a, d_out * slope, None


def kernel(a, b, *, bug):
    dtype = torch.result_type(a, b)
    wide = torch.promote_types(dtype, torch.float32)
    return Power.apply(*torch.broadcast_tensors(a.to(wide), b.to(wide)), bug).to(dtype)


def arguments(zero_base=False):
    a, b = torch.rand(4, 6) + 0.5, torch.rand(4, 6) + 1
    if zero_base:
        a[0] = 0
    return a.requires_grad_(), b.requires_grad_()


TRIGGER = {"zero_base": True}
