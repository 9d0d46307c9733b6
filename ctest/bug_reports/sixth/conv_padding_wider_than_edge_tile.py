"""Convolution checks for padding only in the first and last tile of a row, though wide padding reaches further.
https://github.com/modular/modular/pull/6508"""

import torch
import torch.nn.functional as F

TILE = 6


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, weight, stride=1, padding=0, dilation=1):
    return F.conv2d(wide(x), wide(weight), None, stride, padding, dilation).to(x.dtype)


def pair(value):
    return (value, value) if isinstance(value, int) else (value[0], value[-1])


def kernel(x, weight, stride=1, padding=0, dilation=1, *, bug):
    if x.ndim != 4 or isinstance(padding, str) or 0 in x.shape[1:] or x.shape[1] != weight.shape[1]:
        raise ValueError("expected a batch of images that match the filter, and padding in numbers")
    (height, width), places = x.shape[2:], []
    for size, taps, step, pad, gap in zip(x.shape[2:], weight.shape[2:], pair(stride), pair(padding), pair(dilation)):
        count = (size + 2 * pad - gap * (taps - 1) - 1) // step + 1
        if count < 1:
            raise ValueError("the filter is larger than the padded image")
        places.append(torch.arange(count)[:, None] * step - pad + torch.arange(taps) * gap)
    row, column = places
    inside, output = (column >= 0) & (column < width), torch.arange(len(column))
    # The middle of a row is computed without bounds checks, so it may read the neighbouring rows.
    middle = (output >= TILE) & (output < len(column) - TILE) if bug else inside.all(1)
    address = row[:, :, None, None] * width + column
    read = ((row >= 0) & (row < height))[:, :, None, None] & (inside | middle[:, None])
    read = read & (address >= 0) & (address < height * width)
    patches = torch.where(read, wide(x).flatten(2)[:, :, address.clamp(0, height * width - 1)], 0)
    return torch.einsum("nchrws,fcrs->nfhw", patches, wide(weight)).to(x.dtype)


def arguments(taps=3, padding=1, dilation=1):
    return torch.randn(2, 3, 8, 32), torch.randn(4, 3, 3, taps), 1, (1, padding), (1, dilation)


TRIGGER = {"taps": 14, "padding": 13, "dilation": 3}
