"""Which ways the comparisons of a PyTorch reference come out, and what its ops cost."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .code import numbers_in
from .observation import Observation

SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}
CLAMPS = ("clamp", "clamp_min", "clamp_max", "clip", "hardtanh")
# An op makes so many entries in the time that opvet takes to draw, send and compare one.
ENTRIES_PER_WORK = 8


class ComparisonWatch(TorchFunctionMode):
    def __init__(self, observation: Observation, place: Callable[[], str], spend: Callable[[int], None]) -> None:
        super().__init__()
        self.observation, self.place, self.spend = observation, place, spend

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = function(*arguments, **(options or {}))
        if type(result) is not torch.Tensor or result.numel() == 0:
            return result
        self.spend(result.numel() // ENTRIES_PER_WORK)
        name = getattr(function, "__name__", "").strip("_")
        if (name in SIGNS or name in CLAMPS) and not torch._C._functorch.is_functorch_wrapped_tensor(result):
            self.add(name, result, [*arguments, *(options or {}).values()])
        return result

    def add(self, name: str, result: torch.Tensor, operands: list[Any]) -> None:
        has_floats = any(torch.is_tensor(one) and one.is_floating_point() for one in operands)
        for operand in operands if has_floats else ():
            self.observation.add_numbers(tuple(numbers_in(operand)), are_compared=True)
        if name in SIGNS:
            self.observation.add_goal(f"{self.place()} where its {SIGNS[name]} is true", bool(result.any()))
            self.observation.add_goal(f"{self.place()} where its {SIGNS[name]} is false", not result.all())
        elif operands[0] is not result and operands[0].shape == result.shape:
            self.observation.add_goal(f"{self.place()} where its {name} cuts", bool((operands[0] != result).any()))
