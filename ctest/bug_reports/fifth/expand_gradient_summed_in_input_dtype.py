"""The gradient of expand adds up the copies in the dtype of its input and not in float32.
https://github.com/PaddlePaddle/Paddle/pull/72992"""

import math

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, shape):
    return wide(x).expand(shape).to(x.dtype).contiguous()


class Expand(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, shape, bug):
        ctx.shape, ctx.bug = x.shape, bug
        return x.expand(shape).clone(memory_format=torch.contiguous_format)

    @staticmethod
    def backward(ctx, grad):
        sizes = (1,) * (grad.dim() - len(ctx.shape)) + tuple(ctx.shape)
        spread = [axis for axis, size in enumerate(sizes) if size != grad.shape[axis]]
        kept = [axis for axis in range(grad.dim()) if axis not in spread]
        copies = grad.permute(spread + kept).reshape(math.prod(grad.shape[axis] for axis in spread), *ctx.shape)
        if not ctx.bug:
            return wide(copies).sum(0).to(grad.dtype), None, None
        total = grad.new_zeros(ctx.shape)
        for copy in copies:
            total = total + copy
        return total, None, None


def kernel(x, shape, *, bug):
    return Expand.apply(x, shape, bug)


def arguments(copies=4, dtype=torch.float32):
    return torch.randn(1, 16).to(dtype), (copies, 16)


TRIGGER = {"copies": 8192, "dtype": torch.bfloat16}
