"""Softplus takes the logarithm of a rounded 1 + exp(x), so its small results lose their digits.
https://github.com/microsoft/onnxruntime/issues/10491"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x):
    return F.softplus(wide(x), threshold=50).to(x.dtype)


def kernel(x, *, bug):
    value = wide(x)
    power = torch.where(value > 0, -value, value).exp()
    tail = (1 + power).log() if bug else power.log1p()
    return (torch.where(value > 0, value, 0) + tail).to(x.dtype)


def arguments(center=0.0):
    return (center + torch.randn(4, 16),)


TRIGGER = {"center": -16.0}
