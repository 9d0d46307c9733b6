"""Formulas of the ops on complex tensors that rotary embeddings use. A trace holds such a tensor as pairs of reals."""

from collections.abc import Callable
from typing import Any

import torch

Parts = tuple[Any, Any]


def parts_of(operand: Any) -> Parts:
    if not isinstance(operand, torch.Tensor):
        return operand.real, operand.imag
    if not operand.is_complex():
        return operand, 0
    real, imaginary = torch.view_as_real(operand.conj() if operand.is_conj() else operand).unbind(-1)
    return real, -imaginary if operand.is_conj() else imaginary


def product(x: Any, y: Any) -> Parts:
    (a, b), (c, d) = parts_of(x), parts_of(y)
    return a * c - b * d, a * d + b * c


def total(x: Any, y: Any, alpha: float = 1) -> Parts:
    (a, b), (c, d) = parts_of(x), parts_of(y) if alpha == 1 else product(y, alpha)
    return a + c, b + d


# Each takes the op's arguments, and gives the real and the imaginary part of its result.
COMPLEX_FORMULAS: dict[str, Callable[..., Parts]] = {
    "complex": lambda real, imaginary: (real, imaginary),
    "polar": lambda length, angle: (length * angle.cos(), length * angle.sin()),
    "clone": lambda x, **_: parts_of(x),
    "mul": product,
    "add": total,
    "sub": lambda x, y, alpha=1: total(x, y, -alpha),
}
