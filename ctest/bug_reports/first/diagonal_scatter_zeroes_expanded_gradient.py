"""Zeroing the diagonal of an expanded gradient zeroes all of it. https://github.com/pytorch/pytorch/issues/182012"""

import torch


def reference(input, src, offset=0, reduction="none"):
    out = input.clone()
    out.diagonal(offset).copy_(src)
    return out.sum() if reduction == "sum" else out


class DiagonalScatter(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, src, offset, bug):
        ctx.offset, ctx.bug = offset, bug
        out = input.clone(memory_format=torch.contiguous_format)
        out.diagonal(offset).copy_(src)
        return out

    @staticmethod
    def backward(ctx, grad):
        if ctx.bug and grad.numel():
            span = 1 + sum((size - 1) * stride for size, stride in zip(grad.shape, grad.stride()))
            d_input = grad.as_strided((span,), (1,)).clone().as_strided(grad.shape, grad.stride())
        else:
            d_input = grad.clone(memory_format=torch.contiguous_format)
        d_input.diagonal(ctx.offset).zero_()
        return d_input.contiguous(), grad.diagonal(ctx.offset).clone(), None, None


def kernel(input, src, offset=0, reduction="none", *, bug):
    wide = torch.promote_types(input.dtype, torch.float32) if input.is_floating_point() else input.dtype
    out = DiagonalScatter.apply(input.to(wide), src.to(input.dtype).to(wide), offset, bug)
    out = out.sum() if reduction == "sum" else out
    return out.to(input.dtype) if input.is_floating_point() else out


def arguments(reduction="none"):
    return torch.randn(8, 8, requires_grad=True), torch.randn(8, requires_grad=True), 0, reduction


TRIGGER = {"reduction": "sum"}
