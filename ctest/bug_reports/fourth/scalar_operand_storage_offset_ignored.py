"""A binary operation reads a zero-dimensional operand from the start of its storage, without its offset.
https://github.com/pytorch/pytorch/pull/187229"""

import torch


def reference(a, b):
    return a + b


def bind(t, bug):
    # A scalar is passed by value, copied from an address.
    if isinstance(t, torch.Tensor) and t.dim() == 0:
        return t.as_strided((), (), 0 if bug else t.storage_offset())
    return t


def kernel(a, b, *, bug):
    return bind(a, bug) + bind(b, bug)


def arguments(index=None):
    return torch.randn(4, 16), torch.randn(()) if index is None else torch.randn(5)[index]


TRIGGER = {"index": 4}
