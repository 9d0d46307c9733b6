"""Matmul sends a single column to its matrix-vector kernel, which reads it with a stride of one.
https://github.com/ml-explore/mlx/issues/1163"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(a, b):
    return (wide(a) @ wide(b)).to(a.dtype)


def kernel(a, b, *, bug):
    if a.ndim != 2 or b.ndim != 2 or b.shape[1] != 1:
        return (wide(a) @ wide(b)).to(a.dtype)
    if a.shape[1] != len(b):
        raise ValueError("the inner sizes differ")
    # A broadcast column is always copied first. A sliced one needs the copy too.
    column = b if bug and b.stride(0) else b.clone(memory_format=torch.contiguous_format)
    vector = column.as_strided((len(b),), (1,))
    return (wide(a) * wide(vector)).sum(1, keepdim=True).to(a.dtype)


def arguments(sliced=False):
    if sliced:
        matrix = torch.randn(9, 9)
        return matrix[:8, :8], matrix[:8, 8:]
    return torch.randn(8, 8), torch.randn(8, 4)


TRIGGER = {"sliced": True}
