"""Optimisers update all parameters in one op over lists. Each place in the lists is a member, and a call of its own."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .call import Call

FOREACH = "_foreach_"
FUSED_ADAMS = ("_fused_adam_", "_fused_adamw_")
METHODS = {"maximum": "clamp_min", "minimum": "clamp_max", "maximum_": "clamp_min_", "minimum_": "clamp_max_"}


def foreach_formula(name: str) -> Callable[..., Any] | None:
    if name == "norm":
        return lambda tensor, order=2, dtype=None: torch.linalg.vector_norm(tensor, order, dtype=dtype)
    if name.startswith("addc"):
        return lambda tensor, a, b, value=1: getattr(tensor, name)(a, b, value=value)
    return torch.pow if name == "pow" else getattr(torch.Tensor, METHODS.get(name, name), None)


def adam(is_decoupled: bool, *tensors: Any, **given: Any) -> None:
    """Its numbers become tensors, since a kernel may round them before it works out 1 − β."""
    wide = torch.promote_types(tensors[0].dtype, torch.float32)
    weight, gradient, mean, square, peak, step = (None if one is None else one.to(wide) for one in tensors)
    assert weight is not None and gradient is not None and step is not None
    rate, beta1, beta2 = (torch.ones_like(step) * given[name] for name in ("lr", "beta1", "beta2"))
    gradient = -gradient if given["maximize"] else gradient
    if is_decoupled:
        weight = weight * (1 - rate * given["weight_decay"])
    else:
        gradient = gradient + weight * given["weight_decay"]
    mean = mean + (1 - beta1) * (gradient - mean)
    square = beta2 * square + (1 - beta2) * gradient * gradient
    peak = square if peak is None else torch.maximum(peak, square)
    weight = weight - rate / (1 - beta1**step) * mean / (peak.sqrt() / (1 - beta2**step).sqrt() + given["eps"])
    for target, value in zip((tensors[0], *tensors[2:5]), (weight, mean, square, peak)):
        if target is not None:
            target.copy_(value)


def member_of(name: str, item: Any, index: int) -> Any:
    if isinstance(item, list):
        return item[index] if item else None
    return item[index].item() if name == "scalars" else item


def members_of(op: Any, args: Any, kwargs: dict[str, Any]) -> list[Call] | None:
    """None for any other op."""
    name = op.overloadpacket.__name__
    formula: Callable[..., Any] | None = None
    if name.startswith(FOREACH) and "out" not in kwargs:
        formula, written = foreach_formula(name.removeprefix(FOREACH)), [0] * name.endswith("_")
    elif name in FUSED_ADAMS and kwargs.get("grad_scale") is None and kwargs.get("found_inf") is None:
        formula, written = functools.partial(adam, name == "_fused_adamw_"), [0, 2, 3] + [4] * kwargs["amsgrad"]
    if formula is None or op.namespace != "aten":
        return None
    named = list(zip((item.name for item in op._schema.arguments), args))
    count = len(next(item for item in args if isinstance(item, list)))
    return [
        Call(str(op), formula, tuple(member_of(*pair, index) for pair in named), kwargs, written)
        for index in range(count)
    ]
