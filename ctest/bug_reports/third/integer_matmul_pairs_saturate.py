"""A uint8 by int8 product adds neighbouring terms in saturating 16 bits.
https://github.com/microsoft/onnxruntime/issues/7524"""

import torch


def reference(a, b, a_zero_point=0, b_zero_point=0):
    return ((a.long() - a_zero_point) @ (b.long() - b_zero_point)).int()


def kernel(a, b, a_zero_point=0, b_zero_point=0, *, bug):
    saturate = bug and a.dtype == torch.uint8 and b.dtype == torch.int8
    a, b, depth = a.long(), b.long(), a.shape[-1]
    out = a[..., :0] @ b[..., :0, :]
    for start in range(0, depth, 2):
        pair = a[..., start : start + 2] @ b[..., start : start + 2, :]
        out += pair.clamp(-32768, 32767) if saturate else pair
    out -= a.sum(-1, keepdim=True) * b_zero_point + b.sum(-2, keepdim=True) * a_zero_point
    return (out + depth * a_zero_point * b_zero_point).int()


def arguments(high=128):
    return torch.randint(high, (8, 32), dtype=torch.uint8), torch.randint(-128, 128, (32, 12), dtype=torch.int8), 12, 0


TRIGGER = {"high": 256}
