"""Layer norm splits the buffer of a channels-last input into rows as if it were contiguous.
https://github.com/pytorch/executorch/pull/21866"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, weight, bias, eps=1e-5):
    return F.layer_norm(wide(input), weight.shape, wide(weight), wide(bias), eps).to(input.dtype)


def kernel(input, weight, bias, eps=1e-5, *, bug):
    raw = bug and input.ndim == 4 and input.is_contiguous(memory_format=torch.channels_last)
    buffer = input.permute(0, 2, 3, 1) if raw else input
    rows = wide(buffer).reshape(-1, weight.numel())
    centered = rows - rows.mean(-1, keepdim=True)
    rows = centered * (centered.square().mean(-1, keepdim=True) + eps).rsqrt()
    out = (rows * wide(weight).flatten() + wide(bias).flatten()).reshape(buffer.shape).to(input.dtype)
    return out.permute(0, 3, 1, 2) if raw else out


def arguments(memory_format=torch.contiguous_format):
    return torch.randn(2, 3, 4, 16).contiguous(memory_format=memory_format), torch.randn(16), torch.randn(16)


TRIGGER = {"memory_format": torch.channels_last}
