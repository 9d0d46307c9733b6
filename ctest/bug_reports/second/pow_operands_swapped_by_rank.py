"""Base and exponent swap when the base has fewer dimensions. https://github.com/PaddlePaddle/Paddle/pull/47307"""

import torch


def reference(x, y):
    return torch.pow(x, y)


def broadcast(function, larger, smaller):
    return function(*torch.broadcast_tensors(larger, smaller))


def kernel(x, y, *, bug):
    dtype = torch.result_type(x, y)
    wide = torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype
    x, y = x.to(wide), y.to(wide)
    if x.ndim >= y.ndim:
        return broadcast(torch.pow, x, y).to(dtype)
    # The operand with more dimensions goes first, so this path needs the inverse functor.
    return broadcast(torch.pow if bug else lambda a, b: torch.pow(b, a), y, x).to(dtype)


def arguments(x_shape=(2, 3, 4)):
    return torch.rand(x_shape) + 1, torch.rand(2, 3, 4) + 1


TRIGGER = {"x_shape": (1,)}
