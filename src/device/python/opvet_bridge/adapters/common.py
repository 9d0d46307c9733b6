"""Translations of the catalogue's conventions that all frameworks need. None changes a value."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np


def lacking(reason: str) -> Callable[..., NoReturn]:
    """The kernel of an op that the framework does not have."""

    def decline(*tensors: Any, **attrs: Any) -> NoReturn:
        raise NotImplementedError(reason)

    return decline


def require(supported: bool, reason: str) -> None:
    if not supported:
        raise NotImplementedError(reason)


def reduction(reduce: Callable[[Any, list[int], bool], Any]) -> Callable[..., Any]:
    """PyTorch and Paddle take an empty list for all axes. Here it is none, so an axis of length 1 is added and reduced."""

    def kernel(x: Any, *, axes: list[int] | None, keepdims: bool) -> Any:
        axes = list(range(x.ndim)) if axes is None else axes
        return reduce(x, axes, keepdims) if axes else reduce(x[None], [0], False)

    return kernel


def matmul_operands(x: Any, y: Any, transpose_x: bool, transpose_y: bool) -> tuple[Any, Any]:
    if transpose_x:
        x = x[:, None] if x.ndim == 1 else x.mT
    if transpose_y:
        y = y[None, :] if y.ndim == 1 else y.mT
    return x, y


def solver(solve: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """With one axis fewer than a, b might be read as vectors, so it gets leading axes of length 1."""
    return lambda a, b: solve(a, b[(None,) * (a.ndim - b.ndim)] if b.ndim < a.ndim else b)


def with_one_head(attend: Callable[..., Any], broadcast_to: Callable[..., Any], tensors: tuple[Any, ...]) -> Any:
    """JAX and Paddle take [batch, length, heads, width], so the leading axes become one batch with one head."""
    q, k, v, mask = tensors
    batch = np.broadcast_shapes(*(tuple(x.shape[:-2]) for x in tensors if x is not None))

    def stacked(x: Any, rows: int, columns: int) -> Any:
        return broadcast_to(x, (*batch, rows, columns)).reshape((math.prod(batch), rows, columns))

    bias = None if mask is None else stacked(mask, q.shape[-2], k.shape[-2])[:, None]
    out = attend(*(stacked(x, *x.shape[-2:])[:, :, None] for x in (q, k, v)), bias)
    return out.reshape((*batch, q.shape[-2], v.shape[-1]))


def reversed_axes(x: Any) -> list[int]:
    return list(reversed(range(x.ndim)))


def subscript(x: Any, axes: list[int], starts: list[int], ends: list[int]) -> tuple[slice, ...]:
    ranges = {axis % x.ndim: slice(start, end) for axis, start, end in zip(axes, starts, ends)}
    return tuple(ranges.get(axis, slice(None)) for axis in range(x.ndim))


def gathered_shape(x: Any, index: Any, axis: int) -> list[int]:
    return [*x.shape[: axis % x.ndim], *index.shape, *x.shape[axis % x.ndim + 1 :]]
