"""L2 normalization bounds the sum of squares by eps instead of bounding the norm.
https://github.com/ggml-org/llama.cpp/pull/20350"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, eps=1e-6):
    return F.normalize(wide(x), dim=-1, eps=eps).to(x.dtype)


def kernel(x, eps=1e-6, *, bug):
    values = wide(x)
    if bug:
        divisor = values.square().sum(-1, keepdim=True).clamp(min=eps).sqrt()
    else:
        divisor = torch.linalg.vector_norm(values, dim=-1, keepdim=True).clamp(min=eps)
    return (values / divisor).to(x.dtype)


def arguments(scale=1.0):
    return torch.randn(4, 8, 64) * scale, 1e-6


TRIGGER = {"scale": 1e-5}
