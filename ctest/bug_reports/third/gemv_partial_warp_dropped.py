"""A matrix-vector product loses the last warp when its thread count is no multiple of 64.
https://github.com/ROCm/vllm/pull/28"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(weight, x):
    return F.linear(wide(x), wide(weight)).to(x.dtype)


def kernel(weight, x, *, bug):
    # A thread takes 8 entries and a warp has 64 threads.
    depth = weight.shape[1]
    threads = -(-depth // 8)
    warps = max(threads // 64, 1) if bug else -(-threads // 64)
    out = wide(x.new_zeros(*x.shape[:-1], len(weight)))
    for start in range(0, warps * 512, 512):
        out = out + wide(x[..., start : start + 512]) @ wide(weight[:, start : start + 512]).T
    return out.to(x.dtype)


def arguments(depth=1024):
    return torch.randn(32, depth).half(), torch.randn(1, depth).half()


TRIGGER = {"depth": 1376}
