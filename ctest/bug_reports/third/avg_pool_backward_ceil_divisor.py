"""The backward of average pooling divides an overhanging last window by the full kernel size.
https://github.com/pytorch/pytorch/issues/198119"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, kernel_size, stride=None, padding=0, ceil_mode=False):
    return F.avg_pool1d(wide(input), kernel_size, stride or kernel_size, padding, ceil_mode).to(input.dtype)


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, size, stride, padding, ceil_mode, bug):
        ctx.saved = x.shape, size, stride, padding, bug
        return F.avg_pool1d(wide(x), size, stride, padding, ceil_mode).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        shape, size, stride, padding, bug = ctx.saved
        length, starts = shape[-1], torch.arange(grad.shape[-1]) * stride
        share = wide(grad) / (size if bug else (length + 2 * padding - starts).clamp(max=size))
        padded = share.new_zeros(*shape[:-1], length + 2 * padding + size)
        for tap in range(size):
            padded.index_add_(-1, starts + tap, share)
        return padded[..., padding : padding + length].to(grad.dtype), None, None, None, None, None


def kernel(input, kernel_size, stride=None, padding=0, ceil_mode=False, *, bug):
    return Pool.apply(input, kernel_size, stride or kernel_size, padding, ceil_mode, bug)


def arguments(ceil_mode=False):
    return torch.randn(2, 3, 16, requires_grad=True), 3, 2, 0, ceil_mode


TRIGGER = {"ceil_mode": True}
