"""Trace takes the lower of its two axes as the rows, which mirrors the offset when they come in falling order.
https://github.com/PaddlePaddle/Paddle/pull/73018"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, offset=0, axis1=0, axis2=1):
    return wide(x).diagonal(offset, axis1, axis2).sum(-1).to(x.dtype)


def kernel(x, offset=0, axis1=0, axis2=1, *, bug):
    axes = [axis1 % x.dim(), axis2 % x.dim()]
    planes = wide(x).movedim(sorted(axes) if bug else axes, [-2, -1])
    row, column = max(-offset, 0), max(offset, 0)
    steps = torch.arange(max(min(planes.shape[-2] - row, planes.shape[-1] - column), 0))
    return planes[..., row + steps, column + steps].sum(-1).to(x.dtype)


def arguments(offset=0, axis1=0, axis2=1):
    return torch.randn(6, 8, 3), offset, axis1, axis2


TRIGGER = {"offset": 1, "axis1": 1, "axis2": 0}
