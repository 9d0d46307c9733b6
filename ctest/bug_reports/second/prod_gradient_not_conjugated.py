"""The backward of a complex product leaves out the conjugate. https://github.com/ml-explore/mlx/pull/3433"""

import torch


def reference(a, axis=-1, keepdims=False):
    return a.prod(axis, keepdim=keepdims)


def product_before(a):
    return torch.cat([torch.ones_like(a[..., :1]), a[..., :-1]], -1).cumprod(-1)


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, bug):
        ctx.save_for_backward(a)
        ctx.bug = bug
        return a.prod(-1, keepdim=True)

    @staticmethod
    def backward(ctx, d_out):
        (a,) = ctx.saved_tensors
        others = product_before(a) * product_before(a.flip(-1)).flip(-1)
        return d_out * (others if ctx.bug else others.conj()), None


def kernel(a, axis=-1, keepdims=False, *, bug):
    if a.ndim == 0 or not (a.is_floating_point() or a.is_complex()):
        return a.prod(axis, keepdim=keepdims)
    rows = a.to(torch.promote_types(a.dtype, torch.float32)).movedim(axis, -1)
    out = Product.apply(rows, bug).movedim(-1, axis).to(a.dtype)
    return out if keepdims else out.squeeze(axis)


def arguments(dtype=torch.float32):
    return torch.randn(4, 5, dtype=dtype, requires_grad=True), 1


TRIGGER = {"dtype": torch.complex64}
