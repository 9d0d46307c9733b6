"""The kernels of model_size.py, with one wrong entry in the last row of the first output and of the first gradient."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

FRAMEWORK = "torch"
# Of the row's largest entry. Rounding alone explains some hundredths in bfloat16.
ERRORS = {torch.float32: 0.01, torch.bfloat16: 0.25}
WRONG_COLUMN = 1


def spoilt(tensor: torch.Tensor) -> torch.Tensor:
    copy = tensor.clone(memory_format=torch.contiguous_format)
    row = copy.view(-1, copy.shape[-1] if copy.ndim else 1)[-1]
    row[WRONG_COLUMN if copy.ndim else 0] += ERRORS[copy.dtype] * row.abs().max()
    return copy


class Spoil(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: torch.Tensor, spoils_gradient: bool) -> torch.Tensor:
        context.spoils_gradient = spoils_gradient
        return tensor.view_as(tensor) if spoils_gradient else spoilt(tensor)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return spoilt(gradient) if context.spoils_gradient else gradient, None


def with_faults(function: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(first: torch.Tensor, *others: Any, **attrs: Any) -> Any:
        returned = function(Spoil.apply(first, True), *(other for other in others if other is not None))
        outputs = returned if isinstance(returned, tuple) else (returned,)
        return Spoil.apply(outputs[0], False), *outputs[1:]

    return kernel


for op, right in runpy.run_path(str(Path(__file__).with_name("model_size.py")))["FUNCTIONS"].items():
    globals()[op] = with_faults(right)
