"""The rotary embedding has its base fixed at 10000, whatever the model asks for.
https://github.com/deepspeedai/DeepSpeed/issues/4442"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def angles(positions, width, theta, dtype):
    return positions.to(dtype)[:, None] * theta ** (-torch.arange(0, width, 2, dtype=dtype) / width)


def reference(x, positions, theta=10000.0):
    angle = angles(positions, x.shape[-1], theta, wide(x).dtype).repeat(1, 2)
    half = x.shape[-1] // 2
    turned = torch.cat([-wide(x)[..., half:], wide(x)[..., :half]], -1)
    return (wide(x) * angle.cos() + turned * angle.sin()).to(x.dtype)


def kernel(x, positions, theta=10000.0, *, bug):
    if x.shape[-1] % 2:
        raise ValueError("the head size must be even")
    angle = angles(positions, x.shape[-1], 10000.0 if bug else theta, wide(x).dtype)
    first, second = wide(x).tensor_split(2, -1)
    cos, sin = angle.cos(), angle.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


def arguments(theta=10000.0):
    return torch.randn(2, 4, 16, 32), torch.arange(16), theta


TRIGGER = {"theta": 1000000.0}
