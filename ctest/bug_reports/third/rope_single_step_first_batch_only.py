"""The one-token path of RoPE launches over the heads of the first batch row only.
https://github.com/ml-explore/mlx/issues/3494"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def angles(x, base, scale, offset):
    half, dtype = x.shape[-1] // 2, wide(x).dtype
    positions = (torch.arange(x.shape[-2], dtype=dtype) + offset) * scale
    return positions[:, None] * base ** (-torch.arange(half, dtype=dtype) / half)


def reference(x, base=10000.0, scale=1.0, offset=0):
    theta, (a, b) = angles(x, base, scale, offset), wide(x).chunk(2, -1)
    return torch.cat([a * theta.cos() - b * theta.sin(), a * theta.sin() + b * theta.cos()], -1).to(x.dtype)


def kernel(x, base=10000.0, scale=1.0, offset=0, *, bug):
    theta, half = angles(x, base, scale, offset), x.shape[-1] // 2
    rows = wide(x).flatten(0, -3)
    single = x.shape[-2] == 1 and x.is_contiguous()
    count = x.shape[1:-2].numel() if bug and single else len(rows)
    a, b = rows[:count, :, :half], rows[:count, :, half:]
    out = torch.zeros_like(rows)
    out[:count, :, :half] = a * theta.cos() - b * theta.sin()
    out[:count, :, half:] = a * theta.sin() + b * theta.cos()
    return out.reshape(x.shape).to(x.dtype)


def arguments(length=8):
    return torch.randn(2, 4, length, 128).half(), 10000.0, 1.0, 5


TRIGGER = {"length": 1}
