"""Tells a call that has made a NaN or an infinity from one that has passed it on."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from opvet_bridge.tracing.torch_builder import FLOAT_TYPES

from .call import is_plain

FINITE, INFINITY, NAN = range(3)


def worst_in(items: Iterable[Any]) -> int:
    ends = []
    for item in items:
        if isinstance(item, float):
            ends.append(item)
        elif torch.is_tensor(item) and item.dtype in FLOAT_TYPES and is_plain(item) and item.numel():
            ends += map(float, torch.aminmax(item.detach()))
    return NAN if any(map(math.isnan, ends)) else INFINITY if any(map(math.isinf, ends)) else FINITE


def what_is_made(inputs: Iterable[Any], results: Iterable[Any]) -> str | None:
    """A NaN counts also where an infinity went in, since a mask of −∞ is ordinary."""
    made = worst_in(results)
    if made == FINITE or (given := worst_in(inputs)) >= made:
        return None
    return f"{'NaN' if made == NAN else 'infinity'} from {'finite inputs' if given == FINITE else 'an infinity'}"
