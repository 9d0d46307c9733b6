"""The weight loader of a gathered quantized product bounds the rows of its last tile by the remaining depth.
https://github.com/ml-explore/mlx/pull/4009"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, codes, scales, biases, experts, group_size=32):
    group = torch.arange(codes.shape[-1]) // group_size
    weight = codes * wide(scales)[..., group] + wide(biases)[..., group]
    return (weight[experts].to(wide(x).dtype) @ wide(x)[..., None])[..., 0].to(x.dtype)


def kernel(x, codes, scales, biases, experts, group_size=32, *, bug):
    _, width, depth = codes.shape
    out = wide(x.new_zeros(len(x), width))
    # A tile has 64 output columns as its rows and is 64 deep.
    for start in range(0, depth, 64):
        at = torch.arange(start, min(start + 64, depth))
        tile = codes[..., at] * wide(scales)[..., at // group_size] + wide(biases)[..., at // group_size]
        loaded = torch.arange(width) % 64 < (len(at) if bug else 64)
        tile = torch.where(loaded[:, None], tile, 0).to(out.dtype)
        out = out + (tile[experts] @ wide(x)[..., at, None])[..., 0]
    return out.to(x.dtype)


def arguments(depth=128):
    codes = torch.randint(16, (4, 64, depth), dtype=torch.uint8)
    scales, biases = torch.rand(4, 64, depth // 32) / 8, -torch.rand(4, 64, depth // 32)
    return torch.randn(8, depth), codes, scales, biases, torch.randint(4, (8,)).sort().values


TRIGGER = {"depth": 96}
