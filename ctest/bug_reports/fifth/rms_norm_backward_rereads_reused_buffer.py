"""The backward of RMS norm copies x into its result first, which destroys a gradient that shares the buffer.
https://github.com/ggml-org/llama.cpp/pull/24305"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(grad, x, eps=1e-5, reuse_buffer=False):
    # Whether the result takes over the buffer of the gradient does not change it.
    value, square = wide(x), wide(x).square().mean(-1, keepdim=True) + eps
    return ((wide(grad) - value * ((value * wide(grad)).mean(-1, keepdim=True) / square)) * square.rsqrt()).to(x.dtype)


def kernel(grad, x, eps=1e-5, reuse_buffer=False, *, bug):
    if grad.shape != x.shape:
        raise ValueError("expected a gradient of the shape of x")
    value, square = wide(x), wide(x).square().mean(-1, keepdim=True) + eps
    factor = -(value * wide(grad)).mean(-1, keepdim=True) / square
    incoming = grad.to(factor.dtype).clone(memory_format=torch.contiguous_format)
    out = incoming if reuse_buffer else torch.empty_like(incoming)
    if bug:
        # Four passes over the row: copy, scale, add, scale.
        out.copy_(value).mul_(factor).add_(incoming).mul_(square.rsqrt())
    else:
        out.copy_((incoming + value * factor) * square.rsqrt())
    return out.to(x.dtype)


def arguments(reuse_buffer=False):
    return torch.randn(4, 32), torch.randn(4, 32), 1e-4, reuse_buffer


TRIGGER = {"reuse_buffer": True}
