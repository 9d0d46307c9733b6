"""Moves entries by their numbers, as padding does."""

from collections.abc import Sequence

import numpy as np

from ..tensors import Shape
from .formulas import by_numbers
from .values import Value

Widths = Sequence[tuple[int, int, int]]  # before, after and between the entries of each axis. A negative one cuts


def numbers_of(shape: Shape) -> np.ndarray:
    """Each entry's number, from 1 on."""
    return np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.int32).reshape(shape)


def padded_numbers(shape: Shape, widths: Widths) -> np.ndarray:
    """With 0 for the padding."""
    numbers = numbers_of(shape).astype(int)
    for axis, (before, after, between) in enumerate(widths):
        length = shape[axis]
        spread = np.arange(-before, length + max(length - 1, 0) * between + after)
        is_entry = (spread >= 0) & (spread % (between + 1) == 0) & (spread // (between + 1) < length)
        with_zeros = np.insert(numbers, length, 0, axis)
        numbers = with_zeros.take(np.where(is_entry, spread // (between + 1), length), axis)
    return numbers


def padded(x: Value, filler: Value | float, widths: Widths) -> Value:
    return by_numbers(x, x.graph.constant(padded_numbers(x.shape, widths)), filler) if np.any(widths) else x
