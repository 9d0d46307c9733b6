"""Activation quantization rounds ties away from zero instead of to the even integer.
https://github.com/tile-ai/tilelang-mlir-ascend/pull/49"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x):
    scale = wide(x).abs().amax(-1, keepdim=True).clamp(min=1e-4) / 127
    return (wide(x) / scale).clamp(-127, 127).round().to(torch.int8), scale


def kernel(x, *, bug):
    values = wide(x)
    scale = values.abs().amax(-1, keepdim=True).clamp(min=1e-4) / 127
    scaled = (values / scale).clamp(-127, 127)
    whole = scaled.abs().floor()
    rest = scaled.abs() - whole
    up = rest >= 0.5 if bug else (rest > 0.5) | ((rest == 0.5) & (whole % 2 == 1))
    return (whole + up).copysign(scaled).to(torch.int8), scale


def arguments(halves=False):
    x = torch.randn(8, 32)
    if halves:
        x = torch.randint(-254, 255, (8, 32)) / 2
        x[:, 0] = 127
    return (x,)


TRIGGER = {"halves": True}
