"""The decay gradient of a chunk scan zeroes past the end of a row when column blocks are wider than row blocks.
https://github.com/state-spaces/mamba/pull/537"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def running(x, dout, decay):
    # Entry (m, j) sums what tokens before j give to token m, for m >= j.
    size = x.shape[1]
    below = torch.ones(size, size, dtype=torch.bool).tril(-1)
    gap = (wide(decay)[:, :, None] - wide(decay)[:, None]).masked_fill(~below, 0)
    terms = (wide(dout) @ wide(x).mT * gap.exp()).tril(-1)
    return F.pad(terms.cumsum(-1), (1, 0))[..., :size].tril()


def reference(x, dout, decay, block_m=32, block_n=32):
    return running(x, dout, decay).sum(1).to(x.dtype)


def kernel(x, dout, decay, block_m=32, block_n=32, *, bug):
    if block_m < 1 or block_n < 1:
        raise ValueError("block sizes must be positive")
    sums = running(x, dout, decay)
    batch, size = sums.shape[:2]
    blocks = -(-size // block_m)
    partial = F.pad(sums.flatten()[:0], (0, batch * blocks * size + block_n))
    # Each program owns one row of the buffer. The last one runs first.
    for program in reversed(range(batch * blocks)):
        b, m = divmod(program, blocks)
        row, high = program * size, (m + 1) * block_m
        end = -(-high // block_n) * block_n
        stored = min(end, size)
        partial[row : row + stored] = sums[b, m * block_m : high, :stored].sum(0)
        start = row + (end if bug else high)
        partial[start : start + max(size - high, 0)] = 0
    return partial[: batch * blocks * size].view(batch, blocks, size).sum(1).to(x.dtype)


def arguments(block_n=32):
    return torch.randn(2, 64, 8), torch.randn(2, 64, 8), -(0.1 * torch.rand(2, 64)).cumsum(1), 32, block_n


TRIGGER = {"block_n": 64}
