"""The divisor takes the left pad for the bottom pad. https://github.com/microsoft/onnxruntime/pull/27375"""

import torch
import torch.nn.functional as F


def reference(x, kernel_shape, strides=(1, 1), pads=(0, 0, 0, 0), count_include_pad=False):
    top, left, bottom, right = pads
    out = F.avg_pool2d(F.pad(x, (left, right, top, bottom)), kernel_shape, strides)
    if count_include_pad:
        return out
    return out / F.avg_pool2d(F.pad(torch.ones_like(x), (left, right, top, bottom)), kernel_shape, strides)


def extents(outputs, size, window, stride, before, after, count_include_pad):
    start = torch.arange(outputs) * stride - before
    end = (start + window).clamp(max=size + after)
    return end - start if count_include_pad else (end.clamp(max=size) - start.clamp(min=0)).clamp(min=0)


def kernel(x, kernel_shape, strides=(1, 1), pads=(0, 0, 0, 0), count_include_pad=False, *, bug):
    top, left, bottom, right = pads
    padded = F.pad(x.to(torch.promote_types(x.dtype, torch.float32)), (left, right, top, bottom))
    sums = padded.unfold(-2, kernel_shape[0], strides[0]).unfold(-2, kernel_shape[1], strides[1]).sum((-2, -1))
    below = left if bug else bottom
    rows = extents(sums.shape[-2], x.shape[-2], kernel_shape[0], strides[0], top, below, count_include_pad)
    columns = extents(sums.shape[-1], x.shape[-1], kernel_shape[1], strides[1], left, right, count_include_pad)
    return (sums / (rows[:, None] * columns)).to(x.dtype)


def arguments(kernel_shape=(3, 3), pads=(1, 1, 1, 1)):
    return torch.randn(2, 3, 8, 8), kernel_shape, (1, 1), pads, True


TRIGGER = {"kernel_shape": (2, 2), "pads": (0, 0, 1, 1)}
