"""A sum walks each row with stride one, whatever its stride. https://github.com/ggml-org/llama.cpp/issues/25568"""

import torch
import torch.nn.functional as F


def reference(x):
    return x.sum()


def kernel(x, *, bug):
    rows = torch.atleast_1d(x)
    if bug and x.numel() and rows.stride(-1) != 1:
        left = x.untyped_storage().nbytes() // x.element_size() - x.storage_offset()
        memory = F.pad(x.as_strided((left,), (1,)), (0, rows.shape[-1]))
        rows = memory.as_strided(rows.shape, (*rows.stride()[:-1], 1))
    if not x.is_floating_point():
        return rows.sum(-1).sum()
    return rows.double().sum(-1).sum().to(x.dtype)


def arguments(permuted=False):
    return (torch.randn(256, 33).T if permuted else torch.randn(3, 4, 5, 10),)


TRIGGER = {"permuted": True}
