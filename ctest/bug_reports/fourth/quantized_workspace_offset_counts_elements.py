"""A quantized matmul finds each batch in its workspace by a count of elements where it needs a count of blocks.
https://github.com/ggml-org/llama.cpp/pull/6710"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def blocks(x):
    # Activations are rounded to 8 bits in blocks of 32.
    if x.shape[-1] % 32:
        raise ValueError("the depth must be a multiple of 32")
    parts = wide(x).reshape(x.numel() // 32, 32)
    scale = parts.abs().amax(-1, keepdim=True) / 127
    return (parts / scale.masked_fill(scale == 0, 1)).round() * scale


def reference(weight, x):
    return F.linear(blocks(x).reshape(x.shape), wide(weight)).to(x.dtype)


def kernel(weight, x, *, bug):
    workspace = blocks(x)
    batch, rows, depth = x.shape
    count = rows * depth // 32
    index = torch.arange(batch)[:, None] * (rows * depth if bug else count) + torch.arange(count)
    # The memory behind the workspace holds zeros.
    memory = torch.cat([workspace, workspace.new_zeros(1, 32)])
    planes = memory[index.clamp(max=len(workspace))].reshape(x.shape)
    return (planes @ wide(weight).T).to(x.dtype)


def arguments(batch=1):
    return torch.randint(-8, 8, (16, 64)) / 8, torch.randn(batch, 4, 64)


TRIGGER = {"batch": 10}
