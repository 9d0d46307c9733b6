"""The backward of SiLU gets the sigmoid by dividing the output by the input, which gives NaN at zero.
https://github.com/huggingface/candle/pull/2083"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x):
    return F.silu(wide(x)).to(x.dtype)


class Silu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bug):
        ctx.save_for_backward(x)
        ctx.bug = bug
        return (wide(x) * wide(x).sigmoid()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x = wide(ctx.saved_tensors[0])
        out = x * x.sigmoid()
        sigmoid = out / x if ctx.bug else x.sigmoid()
        return (wide(grad) * sigmoid * (1 + x * (1 - sigmoid))).to(grad.dtype), None


def kernel(x, *, bug):
    return Silu.apply(x, bug)


def arguments(zeros=0):
    x = torch.randn(4, 16)
    x[:, :zeros] = 0
    return (x.requires_grad_(),)


TRIGGER = {"zeros": 1}
