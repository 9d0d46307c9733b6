"""A fused FP8 quantizer rounds the scales of the keys to powers of two when asked, but not those of the queries.
https://github.com/ROCm/aiter/pull/3451"""

import torch

FP8_MAX = 448.0


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, ue8m0=False):
    out = []
    for x in (q, k):
        scale = wide(x).abs().amax(-1, keepdim=True).clamp(min=1e-10) * (1 / FP8_MAX)
        if ue8m0:
            scale = scale.log2().ceil().exp2()
        codes = (wide(x) / scale).clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn)
        out += [codes.to(x.dtype), scale]
    return tuple(out)


def quantize(x, power_of_two):
    values = wide(x)
    scale = values.abs().amax(-1, keepdim=True).clamp(min=1e-10) * (1 / FP8_MAX)
    scale = scale.log2().ceil().exp2() if power_of_two else scale
    return (values / scale).clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn).to(x.dtype), scale


def kernel(q, k, ue8m0=False, *, bug):
    return *quantize(q, ue8m0 and not bug), *quantize(k, ue8m0)


def arguments(ue8m0=False):
    return torch.randn(4, 2, 128), torch.randn(4, 128), ue8m0


TRIGGER = {"ue8m0": True}
