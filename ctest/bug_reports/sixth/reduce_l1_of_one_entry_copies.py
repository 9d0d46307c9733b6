"""ReduceL1 copies its input without the absolute value when each output has one entry to reduce.
https://github.com/microsoft/onnxruntime/issues/10542"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, dim=-1, keepdim=True):
    return wide(x).abs().sum(dim, keepdim=keepdim).to(x.dtype)


def kernel(x, dim=-1, keepdim=True, *, bug):
    shape = torch.empty(x.shape, device="meta").sum(dim, keepdim=keepdim).shape
    if shape.numel() == x.numel():
        # Nothing is added up, so the reduction is skipped.
        return (x.clone() if bug else x.abs()).reshape(shape)
    return wide(x).abs().sum(dim, keepdim=keepdim).to(x.dtype)


def arguments(width=16):
    return torch.randn(32, width), -1, True


TRIGGER = {"width": 1}
