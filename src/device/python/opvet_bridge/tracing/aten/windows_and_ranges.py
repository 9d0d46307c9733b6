"""Rules of the ops that make floats without a tensor, and round on the way."""

import math
from typing import Any

import torch

from ...building.values import Value
from ..rules import KNOWN, Call, named, rule
from ..torch_builder import FLOAT_TYPES

# The weights of 1, cos t and cos 2t.
COSINE_WINDOWS = {"hann_window": (0.5, -0.5), "hamming_window": (0.54, -0.46), "blackman_window": (0.42, -0.5, 0.08)}


def shares_of_window(call: Call, given: dict[str, Any]) -> Value:
    """From 0 at its start to 1 at its end."""
    (length,) = call.shape
    places = call.graph.constant(torch.arange(length, dtype=torch.float64, device="cpu"), call.dtype)
    return places * (1 / (length - (given.get("periodic") is False)))


@rule(*COSINE_WINDOWS, "bartlett_window")
def window(call: Call, *arguments: Any, **options: Any) -> Any:
    if call.shape[0] < 2:
        return KNOWN
    given = named(call.op, arguments, options)
    shares = shares_of_window(call, given)
    if call.name == "bartlett_window":
        return -(shares * 2 - 1).apply("abs") + 1
    level, first, *others = COSINE_WINDOWS[call.name]
    level, first = given.get("alpha", level), -given.get("beta", -first)
    waves = [
        (shares * (2 * math.pi * turns)).apply("prim.cos") * weight for turns, weight in enumerate([first, *others], 1)
    ]
    return sum(waves[1:], waves[0]) + level


@rule("logspace")
def powers(call: Call, start: Any, end: Any, steps: int, base: float = 10, **_: Any) -> Any:
    if call.dtype not in FLOAT_TYPES or isinstance(start, Value) or isinstance(end, Value):
        return NotImplemented
    exponents = torch.linspace(start, end, steps, dtype=torch.float64, device="cpu")
    return call.graph.as_value(base, call.dtype).apply("prim.pow", call.graph.constant(exponents, call.dtype))
