"""Softmax takes the ALiBi slope from a head index that keeps counting across the batch.
https://github.com/ggml-org/llama.cpp/issues/10683"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def slopes(head, heads, max_bias):
    if max_bias <= 0:
        return torch.ones_like(head)
    power = 2 ** (heads.bit_length() - 1)
    return 2 ** (-max_bias / power * torch.where(head < power, head + 1, head - power + 0.5))


def reference(x, mask, scale=1.0, max_bias=0.0):
    slope = slopes(torch.arange(x.shape[1], dtype=wide(x).dtype), x.shape[1], max_bias)
    return (wide(x) * scale + slope[:, None, None] * wide(mask)).softmax(-1).to(x.dtype)


def kernel(x, mask, scale=1.0, max_bias=0.0, *, bug):
    batch, heads, height, width = x.shape
    rows, index = wide(x).flatten(0, 2), torch.arange(batch * heads * height)
    head = index // height if bug else index // height % heads
    slope = slopes(head.to(rows.dtype), heads, max_bias)
    rows = rows * scale + slope[:, None] * wide(mask).expand(height, width)[index % height]
    powers = (rows - rows.detach().amax(-1, keepdim=True)).exp()
    return (powers / powers.sum(-1, keepdim=True)).reshape(x.shape).to(x.dtype)


def arguments(batch=1):
    return torch.randn(batch, 4, 6, 32), torch.randn(6, 32), 0.1, 8.0


TRIGGER = {"batch": 32}
