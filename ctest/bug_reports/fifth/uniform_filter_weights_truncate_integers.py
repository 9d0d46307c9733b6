"""A uniform filter adds up rounded weights of 1 / size, so a whole mean is truncated to the integer below it.
https://github.com/cupy/cupy/issues/8401"""

import torch


def reflect(index, length):
    index = index % max(2 * length, 1)
    return torch.where(index < length, index, 2 * length - 1 - index)


def reference(x, size):
    length = x.shape[-1]
    index = reflect(torch.arange(length)[:, None] + torch.arange(size) - size // 2, length)
    return (x.double()[..., index].sum(-1) / size).to(x.dtype)


def kernel(x, size, *, bug):
    length, total = x.shape[-1], torch.zeros(x.shape, dtype=torch.float64)
    weight, divisor = (1 / size, 1) if bug else (1, size)
    for tap in range(size):
        total = total + weight * x.double()[..., reflect(torch.arange(length) + tap - size // 2, length)]
    return (total / divisor).to(x.dtype)


def arguments(size=3, steps=False):
    return torch.tensor([0, 1, 0]).repeat_interleave(9).repeat(2, 1) if steps else torch.randn(2, 27), size


TRIGGER = {"size": 6, "steps": True}
