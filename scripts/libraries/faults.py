"""Small faults to plant in a kernel."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# In bfloat16, 3% would be a handful of roundings.
SHARE, BFLOAT16_SHARE = 0.03, 0.1


def error_for(x: Tensor) -> Tensor:
    """Zero, but for the entry at the upper quartile of the sizes. There it is a share of x, or 1 for an integer."""
    flat = x.detach().flatten()
    error = torch.zeros_like(flat)
    places = (flat.isfinite() & (flat != 0)).nonzero().flatten()
    if len(places):
        at = places[flat[places].double().abs().argsort()[len(places) * 3 // 4]]
        share = BFLOAT16_SHARE if x.dtype == torch.bfloat16 else SHARE
        error[at] = share * flat[at] if x.is_floating_point() else 1
    return error.view(x.shape)


def with_wrong_result(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """In its first result. An optimiser's step has none, so there it is in the parameter."""

    def faulty(*args: Tensor) -> Any:
        results = kernel(*args)
        if results is None:
            args[0].add_(error_for(args[0]))
            return None
        if isinstance(results, tuple):
            return (results[0] + error_for(results[0]), *results[1:])
        return results + error_for(results)

    return faulty


def with_wrong_gradient(kernel: Callable[..., Any], position: int) -> Callable[..., Any]:
    def faulty(*args: Tensor) -> Any:
        x = args[position]
        if x.requires_grad and torch.is_grad_enabled():
            x = x.view_as(x)
            x.register_hook(lambda gradient: None if gradient is None else gradient + error_for(gradient))
        return kernel(*args[:position], x, *args[position + 1 :])

    return faulty
