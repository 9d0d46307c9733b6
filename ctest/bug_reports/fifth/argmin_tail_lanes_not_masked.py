"""Argmin rounds its block up to a power of two and lets the lanes past the row take part.
https://github.com/flagos-ai/FlagGems/issues/6447"""

import torch


def reference(x, dim=-1, keepdim=False):
    return x.argmin(dim, keepdim)


def kernel(x, dim=-1, keepdim=False, *, bug):
    if dim is None or not x.dim():
        return kernel(x.flatten(), bug=bug).reshape((1,) * x.dim() if keepdim else ())
    rows = x.movedim(dim, -1)
    width, memory = rows.shape[-1], rows.flatten()
    lanes = torch.arange(1 << (width - 1).bit_length())
    if not bug:
        # A spare lane repeats the last entry and loses the tie.
        lanes = lanes.clamp(max=width - 1)
    address = torch.arange(rows.shape[:-1].numel())[:, None] * width + lanes
    out = memory[address.clamp(max=len(memory) - 1)].argmin(1).reshape(rows.shape[:-1])
    return out.unsqueeze(dim) if keepdim else out


def arguments(width=32):
    return torch.randn(32, width), 1


TRIGGER = {"width": 20}
