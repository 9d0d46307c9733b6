"""Quantization converts to int32 before it clamps, so positive infinity gets the lowest code.
https://github.com/pytorch/pytorch/issues/133557"""

import math

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, scale, zero_point):
    return ((wide(x) / scale).nan_to_num(0).round() + zero_point).clamp(0, 255).to(torch.uint8)


def to_int32(x):
    # The conversion gives the lowest integer for whatever does not fit.
    return torch.where(x.abs() < 2.0**31, x, -(2.0**31)).long()


def kernel(x, scale, zero_point, *, bug):
    steps = (wide(x) / scale).nan_to_num(0, math.inf, -math.inf).round()
    if not bug:
        steps = steps.clamp(-(2.0**30), 2.0**30)
    return (to_int32(steps) + zero_point).clamp(0, 255).to(torch.uint8)


def arguments(first=1.0):
    x = torch.randn(4, 16)
    x[0, 0] = first
    return x, 0.05, 133


TRIGGER = {"first": math.inf}
