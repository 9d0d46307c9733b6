"""The tree reduction of a bias gradient loses threads when the block size is no power of two.
https://github.com/karpathy/llm.c/pull/439"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(dout, block_size=128):
    return wide(dout).flatten(0, -2).sum(0).to(dout.dtype)


def kernel(dout, block_size=128, *, bug):
    if block_size < 1:
        raise ValueError("the block size must be positive")
    rows = wide(dout).flatten(0, -2)
    rounds = -(-len(rows) // block_size)
    rows = torch.cat([rows, rows.new_zeros(rounds * block_size - len(rows), rows.shape[1])])
    shared = rows.reshape(rounds, block_size, rows.shape[1]).sum(0)
    while len(shared) > 1:
        half = len(shared) // 2
        folded = shared[:half] + shared[half : 2 * half]
        shared = folded if bug else torch.cat([folded, shared[2 * half :]])
    return shared[0].to(dout.dtype)


def arguments(block_size=128):
    return torch.randn(2, 64, 32), block_size


TRIGGER = {"block_size": 768}
