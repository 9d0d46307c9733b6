"""Nested block scales are used still quantized. https://github.com/bitsandbytes-foundation/bitsandbytes/pull/1549"""

import torch
import torch.nn.functional as F


def reference(A, absmax, code, blocksize=4096, nested_absmax=None, offset=0.0):
    if nested_absmax is not None:
        absmax = code[absmax.long()] * nested_absmax[torch.arange(len(absmax)) // blocksize] + offset
    return code[A.long()] * absmax[torch.arange(A.numel()) // blocksize].view(A.shape)


def dequantize(A, absmax, code, blocksize):
    count = -(-A.numel() // blocksize)
    values = F.pad(code[A.flatten().long()], (0, -A.numel() % blocksize)).view(count, blocksize)
    return (values * absmax[:count, None]).flatten()[: A.numel()].view(A.shape)


def kernel(A, absmax, code, blocksize=4096, nested_absmax=None, offset=0.0, *, bug):
    dtype = torch.promote_types(code.dtype, (absmax if nested_absmax is None else nested_absmax).dtype)
    wide = torch.promote_types(dtype, torch.float32)
    scales = absmax
    if nested_absmax is not None:
        scales = dequantize(absmax, nested_absmax.to(wide), code.to(wide), blocksize) + offset
    return dequantize(A, (absmax if bug else scales).to(wide), code.to(wide), blocksize).to(dtype)


def arguments(nested=False):
    A, code = torch.randint(256, (32, 64), dtype=torch.uint8), torch.linspace(-1, 1, 256)
    if nested:
        return A, torch.randint(256, (8,), dtype=torch.uint8), code, 256, torch.rand(1), 3.0
    return A, torch.rand(8) + 2.5, code, 256


TRIGGER = {"nested": True}
