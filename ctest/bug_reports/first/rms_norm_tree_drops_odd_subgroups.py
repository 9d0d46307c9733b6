"""The sum of squares loses subgroups at widths like 768. https://github.com/ggml-org/llama.cpp/pull/17250"""

import torch
import torch.nn.functional as F

SUBGROUP, MOST_THREADS = 64, 1024


def reference(x, weight, eps=1e-6):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps) * weight


def kernel(x, weight, eps=1e-6, *, bug):
    dtype = torch.promote_types(x.dtype, weight.dtype)
    wide = torch.promote_types(dtype, torch.float32)
    x, width = x.to(wide), x.shape[-1]
    groups = max(1, -(-min(width, MOST_THREADS) // SUBGROUP))
    # Each thread takes four entries at a time.
    step = groups * SUBGROUP * 4
    squares = F.pad(x * x, (0, -width % step))
    sums = squares.unflatten(-1, (squares.shape[-1] // step, groups, SUBGROUP * 4)).sum((-3, -1))
    while groups > 1:
        if groups % 2 and not bug:
            sums, groups = F.pad(sums, (0, 1)), groups + 1
        groups //= 2
        sums = sums[..., :groups] + sums[..., groups : 2 * groups]
    return (x * torch.rsqrt(sums / width + eps) * weight.to(wide)).to(dtype)


def arguments(width=64):
    return torch.randn(3, 4, 5, width), torch.randn(width)


TRIGGER = {"width": 768}
