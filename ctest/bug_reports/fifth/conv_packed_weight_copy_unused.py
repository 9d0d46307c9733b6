"""A convolution makes a packed copy of a strided weight and then multiplies by the original storage.
https://github.com/huggingface/candle/pull/3853"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, weight, stride=1, padding=0, dilation=1):
    return F.conv1d(wide(x), wide(weight), None, stride, padding, dilation).to(x.dtype)


def kernel(x, weight, stride=1, padding=0, dilation=1, *, bug):
    filters, channels, taps = weight.shape
    if not channels:
        raise ValueError("expected at least one input channel")
    windows = F.pad(wide(x), (padding, padding)).unfold(-1, dilation * (taps - 1) + 1, stride)[..., ::dilation]
    columns = windows.transpose(-3, -2).flatten(-2)
    packed = weight.contiguous()
    # The product reads its second operand as a dense matrix.
    matrix = (weight if bug else packed).as_strided((filters, channels * taps), (channels * taps, 1))
    return (columns @ wide(matrix).T).mT.to(x.dtype)


def arguments(transposed=False):
    weight = torch.randn(4, 6, 3).transpose(0, 1) if transposed else torch.randn(6, 4, 3)
    return torch.randn(2, 4, 16), weight, 1, 1


TRIGGER = {"transposed": True}
