"""With 65536 rows or more the layer norm writes nothing. https://github.com/NVIDIA/apex/issues/411"""

import math

import torch

MAX_GRID_Y = 65535


def reference(input, weight, bias, eps=1e-5):
    return torch.nn.functional.layer_norm(input.float(), weight.shape, weight.float(), bias.float(), eps).to(
        input.dtype
    )


def kernel(input, weight, bias, eps=1e-5, *, bug):
    count = math.prod(input.shape[: input.ndim - weight.ndim])
    gamma, beta, parts = weight.float().flatten(), bias.float().flatten(), []
    for rows in input.float().reshape(count, weight.numel()).split(MAX_GRID_Y):
        centred = rows - rows.mean(-1, keepdim=True)
        normed = centred * (centred.square().mean(-1, keepdim=True) + eps).rsqrt()
        parts.append(normed * gamma + beta)
    # One block per row: a grid that is too tall is never launched.
    skipped = torch.tensor(bug and count > MAX_GRID_Y)
    return torch.cat(parts).masked_fill(skipped, 0).reshape(input.shape).to(input.dtype)


def arguments(batch=16):
    return torch.randn(batch, 32), torch.randn(32), torch.randn(32)


TRIGGER = {"batch": 65536}
