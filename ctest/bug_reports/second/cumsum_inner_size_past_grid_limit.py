"""No scan runs when over 65535 entries lie behind the axis. https://github.com/PaddlePaddle/Paddle/pull/43722"""

import math

import torch


def reference(x, axis=None):
    return x.flatten().cumsum(0) if axis is None else x.cumsum(axis)


def kernel(x, axis=None, *, bug):
    shape = (x.numel(),) if axis is None else x.shape
    if axis is None or x.ndim == 0:
        x, axis = x.flatten(), 0
    dtype = x.dtype if x.is_floating_point() or x.is_complex() else torch.int64
    wide = torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype
    carry, parts = 0, []
    for block in x.to(wide).movedim(axis, -1).split(512, -1):
        parts.append(block.cumsum(-1) + carry)
        carry = parts[-1][..., -1:]
    # The grid is (outer, inner), and a grid that is too tall is never launched.
    skipped = torch.tensor(bug and math.prod(x.shape[axis % x.ndim + 1 :]) > 65535)
    return torch.cat(parts, -1).masked_fill(skipped, 0).movedim(-1, axis).reshape(shape).to(dtype).contiguous()


def arguments(shape=(5, 6, 10)):
    return torch.randn(shape), 0


TRIGGER = {"shape": (2, 1280, 1280)}
