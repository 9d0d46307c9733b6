"""Output channels past 65536 land on the first ones. https://github.com/pytorch/pytorch/issues/129207"""

import torch
import torch.nn.functional as F


def reference(input, weight, bias=None, stride=1, padding=0):
    return F.conv1d(input, weight, bias, stride, padding)


def kernel(input, weight, bias=None, stride=1, padding=0, *, bug):
    wide = torch.promote_types(input.dtype, torch.float32)
    patches = F.pad(input.to(wide), (padding, padding)).unfold(-1, weight.shape[2], stride)
    out = patches.new_zeros(*input.shape[:-2], len(weight), patches.shape[-2])
    for start in range(0, len(weight), 4096):
        tile = torch.einsum("...clk,ock->...ol", patches, weight[start : start + 4096].to(wide))
        if bias is not None:
            tile = tile + bias[start : start + 4096, None].to(wide)
        first = start & 0xFFFF if bug else start
        out[..., first : first + tile.shape[-2], :] = tile
    return out.to(input.dtype)


def arguments(batch=2, in_channels=4, out_channels=8, length=16):
    input, weight = torch.randn(batch, in_channels, length), torch.randn(out_channels, in_channels, 3)
    return input, weight, torch.randn(out_channels), 1, 1


TRIGGER = {"batch": 1, "in_channels": 1, "out_channels": 65537, "length": 3}
