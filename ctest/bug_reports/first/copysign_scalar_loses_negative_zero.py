"""copysign treats the scalar -0.0 as 0.0. https://github.com/pytorch/pytorch/issues/174172"""

import torch


def reference(input, other):
    return torch.copysign(input, other)


def kernel(input, other, *, bug):
    dtype = torch.result_type(input, other)
    dtype = dtype if dtype.is_floating_point else torch.float32
    if not isinstance(other, torch.Tensor):
        # A scalar becomes a constant of the generated code.
        other = torch.tensor(0.0 if bug and other == 0 else other, dtype=torch.float64)
    size = input.to(dtype).abs()
    return torch.where(other.signbit(), -size, size)


def arguments(other=-2.0):
    return torch.randn(6), other


TRIGGER = {"other": -0.0}
