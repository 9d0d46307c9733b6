"""Brings the operands of a contraction into the form of a matmul."""

import math
from collections.abc import Sequence

from .values import Value


def as_matrices(x: Value, batch: Sequence[int], summed: Sequence[int], is_left: bool) -> Value:
    free = tuple(axis for axis in range(len(x.shape)) if axis not in (*batch, *summed))
    rows, columns = (free, summed) if is_left else (summed, free)
    sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (rows, columns)]
    return x.permute([*batch, *rows, *columns]).reshape([x.shape[axis] for axis in batch] + sizes)
