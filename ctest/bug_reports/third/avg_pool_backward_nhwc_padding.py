"""The channels-last backward of average pooling does not shift its coordinates by the padding.
https://github.com/pytorch/pytorch/issues/188344"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, kernel_size, stride=None, padding=0):
    return F.avg_pool2d(wide(input), kernel_size, stride or kernel_size, padding).to(input.dtype)


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, size, stride, padding, bug):
        nhwc = x.ndim == 4 and x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()
        ctx.saved = x.shape, size, stride, padding, 0 if bug and nhwc else padding
        return F.avg_pool2d(wide(x), size, stride, padding).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        (*lead, height, width), size, stride, padding, shift = ctx.saved
        share, (rows, cols) = wide(grad) / size**2, grad.shape[-2:]
        padded = share.new_zeros(*lead, height + 2 * padding, width + 2 * padding)
        for i in range(size):
            for j in range(size):
                padded[..., i : i + rows * stride : stride, j : j + cols * stride : stride] += share
        return padded[..., shift : shift + height, shift : shift + width].to(grad.dtype), None, None, None, None


def kernel(input, kernel_size, stride=None, padding=0, *, bug):
    return Pool.apply(input, kernel_size, stride or kernel_size, padding, bug)


def arguments(memory_format=torch.contiguous_format):
    return torch.randn(2, 4, 8, 8).contiguous(memory_format=memory_format).requires_grad_(), 3, 2, 1


TRIGGER = {"memory_format": torch.channels_last}
