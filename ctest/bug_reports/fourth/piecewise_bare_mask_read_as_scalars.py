"""Piecewise reads a single flat mask as a list of scalar conditions, each of which covers the whole input.
https://github.com/cupy/cupy/issues/9267"""

import torch


def reference(x, conditions, values):
    if conditions.dim() == 1 and x.dim() > 0:
        conditions = conditions[None]
    if len(values) - len(conditions) not in (0, 1):
        raise ValueError("one value is needed for each condition, and at most one default")
    # A value left over is the default.
    out = torch.zeros_like(x) + values[len(conditions) :].sum().to(x.dtype)
    for condition, value in zip(conditions, values):
        out = torch.where(condition.expand(x.shape), value.to(x.dtype), out)
    return out


def kernel(x, conditions, values, *, bug):
    if not bug and conditions.dim() == 1 and x.dim() > 0:
        conditions = conditions[None]
    if len(values) - len(conditions) not in (0, 1):
        raise ValueError("one value is needed for each condition, and at most one default")
    # The last true condition wins. The slot after the conditions holds the default.
    choice = torch.full(x.shape, len(conditions))
    for i, condition in enumerate(conditions):
        choice = choice.masked_fill(condition, i)
    return torch.cat([values, values.new_zeros(1)])[choice].to(x.dtype)


def arguments(size=16, bare=False):
    x = torch.linspace(-2, 2, size)
    return x, x < 0 if bare else torch.stack([x < 0, x >= 0]), torch.tensor([1.0, 2.0])


TRIGGER = {"size": 2, "bare": True}
