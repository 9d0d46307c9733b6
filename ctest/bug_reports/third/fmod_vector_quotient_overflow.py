"""The vector path of fmod gives NaN where the quotient overflows. https://github.com/pytorch/pytorch/issues/193753"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, other):
    return torch.fmod(input.double(), other.double()).to(torch.result_type(input, other))


def kernel(input, other, *, bug):
    dtype = torch.result_type(input, other)
    x, y = torch.broadcast_tensors(wide(input.to(dtype)), wide(other.to(dtype)))
    # Interleaving keeps torch on its exact scalar loop.
    pairs = torch.stack([x.flatten(), y.flatten()], -1)
    a, b = pairs[:, 0], pairs[:, 1]
    out = torch.fmod(a, b)
    if bug and input.is_contiguous() and other.is_contiguous():
        step = 32 // a.element_size()
        in_vector = torch.arange(len(a)) < len(a) // step * step
        out = out.masked_fill(in_vector & (a / b).isinf(), torch.nan)
    return out.view(x.shape).to(dtype)


def arguments(dividend=1.0, divisor=1.0):
    return torch.randn(4, 16).clamp(-3, 3) * dividend, (torch.rand(4, 16) + 0.5) * divisor


TRIGGER = {"dividend": 1e38, "divisor": 1e-3}
