"""A learned quantizer scales its step gradient by the element count times the range, a product that wraps in int32.
https://github.com/OpenPPL/ppq/pull/394"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def quantize(x, scale, low, high):
    ratio = wide(x) / wide(scale)
    level = ratio.round().clamp(low, high)
    inside = level == ratio.round()
    return level * wide(scale), inside, torch.where(inside, level - ratio, level)


def reference(x, scale, low=-128, high=127):
    out, inside, slope = quantize(x.detach(), scale.detach(), low, high)
    factor = max(x.numel() * (high - low), 1) ** -0.5
    # Both terms are zero and only carry the gradients.
    through = torch.where(inside, wide(x) - wide(x).detach(), 0)
    step = torch.where(slope.isfinite(), (wide(scale) - wide(scale).detach()) * slope * factor, 0)
    return (out + through + step).to(x.dtype)


class Quantize(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale, low, high, bug):
        out, inside, slope = quantize(x, scale, low, high)
        count = torch.tensor(max(x.numel() * (high - low), 1))
        ctx.saved = inside, slope, count.int() if bug else count, x.shape, scale.shape
        return out.to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        inside, slope, count, x_shape, scale_shape = ctx.saved
        step = (wide(grad) * slope * count.to(slope.dtype).rsqrt()).sum_to_size(scale_shape)
        return torch.where(inside, grad, 0).sum_to_size(x_shape), step, None, None, None


def kernel(x, scale, low=-128, high=127, *, bug):
    return Quantize.apply(x, scale, low, high, bug)


def arguments(rows=16, bits=8):
    x, scale = torch.randn(rows, 64, requires_grad=True), torch.tensor(0.02, requires_grad=True)
    return x, scale, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1


TRIGGER = {"rows": 640, "bits": 16}
