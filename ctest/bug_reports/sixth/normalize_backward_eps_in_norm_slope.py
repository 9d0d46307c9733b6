"""The backward of L2 normalization adds eps to the norm in the derivative of the norm as well.
https://github.com/chainer/chainer/pull/4190"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, eps=1e-5, dim=-1):
    values = wide(x)
    return (values / (torch.linalg.vector_norm(values, dim=dim, keepdim=True) + eps)).to(x.dtype)


class Normalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, eps, dim, bug):
        ctx.save_for_backward(x)
        ctx.saved = eps, dim, bug
        return x / (torch.linalg.vector_norm(x, dim=dim, keepdim=True) + eps)

    @staticmethod
    def backward(ctx, grad):
        (x,), (eps, dim, bug) = ctx.saved_tensors, ctx.saved
        norm = torch.linalg.vector_norm(x, dim=dim, keepdim=True)
        padded = norm + eps
        slope = x / (padded if bug else torch.where(norm == 0, 1, norm))
        return (grad - slope * (grad * (x / padded)).sum(dim, keepdim=True)) / padded, None, None, None


def kernel(x, eps=1e-5, dim=-1, *, bug):
    return Normalize.apply(wide(x), eps, dim, bug).to(x.dtype)


def arguments(eps=1e-5):
    return torch.randn(8, 64, requires_grad=True), eps


TRIGGER = {"eps": 1.0}
