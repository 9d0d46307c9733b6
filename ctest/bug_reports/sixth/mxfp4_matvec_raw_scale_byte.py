"""The MXFP4 matrix-vector branch for fewer than 8 outputs multiplies full blocks by the undecoded scale byte.
https://github.com/ml-explore/mlx/issues/3762"""

import torch

GROUP, BLOCK = 32, 256
VALUES = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def unpack(packed, dtype):
    table = torch.tensor(VALUES + [-value for value in VALUES], dtype=dtype)
    return table[torch.stack([packed & 15, packed >> 4], -1).flatten(-2).long()]


def reference(x, packed, scales):
    dtype = wide(x).dtype
    weight = unpack(packed, dtype) * (scales.to(dtype) - 127).exp2().repeat_interleave(GROUP, -1)
    return (wide(x) @ weight.T).to(x.dtype)


def kernel(x, packed, scales, *, bug):
    vector, outputs, size = wide(x), len(packed), x.shape[-1]
    codes, raw = unpack(packed, vector.dtype), scales.to(vector.dtype).repeat_interleave(GROUP, -1)
    total = vector[..., :0] @ codes[:, :0].T
    for start in range(0, size, BLOCK):
        part = slice(start, start + BLOCK)
        # The last block goes through the remainder loop, which decodes its scales.
        small_full_block = outputs < 8 and start < size - BLOCK
        scale = raw[:, part] if bug and small_full_block else (raw[:, part] - 127).exp2()
        total = total + vector[..., part] @ (codes[:, part] * scale).T
    return total.to(x.dtype)


def arguments(outputs=32):
    packed = torch.randint(0, 256, (outputs, 256), dtype=torch.uint8)
    return torch.randn(1, 512), packed, torch.randint(120, 125, (outputs, 16), dtype=torch.uint8)


TRIGGER = {"outputs": 4}
