"""Copysign never copies a Python number to the device, so the kernel reads zero for it.
https://github.com/pytorch/pytorch/issues/152582"""

import torch


def reference(input, other):
    return torch.copysign(input, other)


def kernel(input, other, *, bug):
    if not isinstance(other, torch.Tensor):
        host = torch.tensor(other, dtype=torch.float64)
        other = torch.zeros((), dtype=torch.result_type(input, 1.0))
        if not bug:
            other.copy_(host)
    return torch.copysign(input, other)


def arguments(scalar=None):
    return torch.randn(4, 16), torch.randn(4, 16) if scalar is None else scalar


TRIGGER = {"scalar": -2.0}
