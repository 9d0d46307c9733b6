"""The attention wrapper converts the LSE from base 2 even for the backend that returns a natural logarithm.
https://github.com/pytorch/pytorch/issues/181645"""

import math

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, return_lse=False, backend="TRITON"):
    scores = wide(q) @ wide(k).mT * q.shape[-1] ** -0.5
    out = (scores.softmax(-1) @ wide(v)).to(q.dtype)
    return (out, scores.logsumexp(-1)) if return_lse else out


def kernel(q, k, v, return_lse=False, backend="TRITON", *, bug):
    scores = wide(q) @ wide(k).mT * q.shape[-1] ** -0.5
    out = (scores.softmax(-1) @ wide(v)).to(q.dtype)
    if not return_lse:
        return out
    # The Triton backend keeps its LSE in base 2, the flash backend in base e.
    base_two = backend != "FLASH"
    lse = scores.logsumexp(-1) * (math.log2(math.e) if base_two else 1.0)
    return out, lse * math.log(2) if bug or base_two else lse


def arguments(return_lse=False, backend="TRITON"):
    return torch.randn(2, 2, 16, 32), torch.randn(2, 2, 16, 32), torch.randn(2, 2, 16, 32), return_lse, backend


TRIGGER = {"return_lse": True, "backend": "FLASH"}
