"""A block-scaled matmul loads the scales of its last tile without a mask, and a stray 0xff byte decodes as NaN.
https://github.com/vllm-project/vllm/issues/47303"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def decode(scales, dtype):
    return torch.where(scales == 255, torch.nan, (scales.to(dtype) - 127).exp2()).repeat_interleave(32, 1)


def reference(x, weight, scales):
    factors = decode(scales, wide(x).dtype)[:, : weight.shape[1]]
    return F.linear(wide(x), wide(weight) * factors).to(x.dtype)


def kernel(x, weight, scales, *, bug):
    rows, depth = weight.shape
    if scales.shape != (rows, -(-depth // 32)):
        raise ValueError("one scale is needed for every 32 weights")
    # A tile is 128 deep. The memory behind the scales holds 0xff.
    tail, count = -depth % 128, scales.shape[1]
    columns = torch.arange((depth + tail) // 32)
    memory = torch.cat([scales.flatten(), scales.new_full((4,), 255)])
    loaded = memory[torch.arange(rows)[:, None] * count + columns]
    if not bug:
        loaded = loaded.masked_fill(columns >= count, 0)
    values = F.pad(wide(weight), (0, tail)) * decode(loaded, wide(x).dtype)
    return (F.pad(wide(x), (0, tail)) @ values.T).to(x.dtype)


def arguments(depth=256):
    weight = torch.randint(-4, 5, (16, depth)) / 2
    return torch.randn(4, depth), weight, torch.randint(122, 127, (16, depth // 32), dtype=torch.uint8)


TRIGGER = {"depth": 320}
