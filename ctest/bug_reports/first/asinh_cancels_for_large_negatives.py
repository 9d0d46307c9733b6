"""asinh gives -inf for large negative inputs. https://github.com/pytorch/pytorch/issues/113151"""

import math

import torch


def reference(input):
    return torch.asinh(input)


def kernel(input, *, bug):
    x = input.to(torch.promote_types(input.dtype, torch.float32))
    return Asinh.apply(x, bug).to(input.dtype if input.is_floating_point() else x.dtype)


class Asinh(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bug):
        ctx.save_for_backward(x)
        a = x if bug else x.abs()
        usual = torch.log1p(a + a * a / (1 + (a * a + 1).sqrt()))
        if bug:
            usual = torch.where(a.abs() < 0.5, usual, (a + (a * a + 1).sqrt()).log())
        return torch.where(a > 1e9, a.log() + math.log(2), usual).copysign(x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad / torch.hypot(x, torch.ones_like(x)), None


def arguments(scale=1.0):
    return (torch.randn(4, 25) * scale,)


TRIGGER = {"scale": 5e5}
