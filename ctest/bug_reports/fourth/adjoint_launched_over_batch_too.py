"""A kernel that loops over the batch itself is launched over the whole array, so its adjoint is added many times.
https://github.com/NVIDIA/warp/issues/1380"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(a, factor=2.0):
    return (wide(a) * factor).to(a.dtype)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, factor, bug):
        ctx.saved = factor, bug
        # Surplus threads store the same values again.
        return (wide(a) * factor).to(a.dtype)

    @staticmethod
    def backward(ctx, grad):
        factor, bug = ctx.saved
        grid = grad.shape[-3:]
        threads = grad.numel() if bug else grid.numel()
        visits = torch.bincount(torch.arange(threads) % max(grid.numel(), 1), minlength=grid.numel())
        return (wide(grad) * factor * visits.view(grid)).to(grad.dtype), None, None


def kernel(a, factor=2.0, *, bug):
    return Scale.apply(a, factor, bug)


def arguments(batch=1):
    return torch.randn(batch, 4, 4, 4, requires_grad=True), 2.0


TRIGGER = {"batch": 16}
