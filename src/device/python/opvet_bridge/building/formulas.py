"""Formulas that the rules of several frameworks have."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..tensors import packed
from .values import Value, concatenate

TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan")
PRIMITIVE_FUNCTIONS = ("log1p", "expm1", "erf", "erfc", *TRIGONOMETRY, *(f"{name}h" for name in TRIGONOMETRY))
RELATIONS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal"}
# Up to this power, kernels multiply. A higher one takes as many roundings by either way.
LARGEST_MULTIPLIED_POWER = 8


def larger(x: Value, y: Value | float) -> Value:
    return x.apply("maximum", y) if x.is_float else x.compare("greater", y).where(x, y)


def smaller(x: Value, y: Value | float) -> Value:
    return x.apply("prim.minimum", y) if x.is_float else x.compare("less", y).where(x, y)


def as_lines(x: Value, axes: list[int]) -> Value:
    """As a matrix with one row for each entry of a reduction over the axes."""
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    return x.permute(kept + axes).reshape([math.prod(x.shape[axis] for axis in part) for part in (kept, axes)])


def last_of_scan(x: Value, axes: list[int], op: str, of_nothing: int) -> Value:
    lines = as_lines(x, axes)
    dtype = lines.dtype if lines.is_float else x.graph.dtype("int64")
    if lines.count == 0:
        return x.graph.as_value(of_nothing, dtype)
    return lines.apply(op, dtype=dtype, axis=1).narrow(1, lines.shape[1] - 1, 1)


def ranked(x: Value, op: str, axis: int, count: int, **attrs: Any) -> tuple[Value, Value]:
    x = with_an_axis(x)
    shape = tuple(count if own == axis else size for own, size in enumerate(x.shape))
    values, indices = x.graph.emit_all(op, [x], [(shape, x.dtype), (shape, x.graph.dtype("int64"))], axis=axis, **attrs)
    return values, indices


def with_an_axis(x: Value) -> Value:
    """PyTorch takes a scalar for a tensor with one axis."""
    return x.reshape(x.shape or (1,))


def take(x: Value, offsets: Value) -> Value:
    return x.graph.emit("prim.take", [x, offsets], offsets.shape, x.dtype)


def put(x: Value, offsets: Value, values: Value | float, accumulate: bool = False) -> Value:
    values = x.graph.as_value(values, x.dtype).expand(offsets.shape)
    return x.graph.emit("prim.put_add" if accumulate else "prim.put", [x, offsets, values], x.shape, x.dtype)


def matmul(x: Value, y: Value) -> Value:
    shape = x.shape[:-1] + y.shape[-1:] * (len(y.shape) > 1)
    return x.graph.emit("matmul", [x, y], shape, x.dtype)


def multiplied_power(x: Value, power: int) -> Value:
    return functools.reduce(Value.__mul__, [x] * power)


def absolute(x: Value) -> Value:
    return x.apply("abs") if x.is_float else x.compare("less", 0).where(-x, x)


def sign_of(x: Value) -> Value:
    one, minus_one = x.graph.as_value(1, x.dtype), x.graph.as_value(-1, x.dtype)
    return x.compare("greater", 0).where(one, x.compare("less", 0).where(minus_one, 0))


def sign_or_nan(x: Value) -> Value:
    """A NaN stays one, without a gradient."""
    signs = sign_of(x)
    return is_nan(x).where(x.apply("prim.detach"), signs) if x.is_float else signs


def is_nan(x: Value) -> Value:
    return (x if x.is_float else x.to(x.graph.dtype("float32"))).apply("prim.is_nan", dtype=x.graph.dtype("bool"))


def truncated_quotient(x: Value, y: Value) -> Value:
    """Of integers."""
    is_too_low = (
        x.apply("prim.remainder", y).compare("not_equal", 0).where(sign_of(x) * sign_of(y), 0).compare("less", 0)
    )
    return x.apply("prim.floor_divide", y) + is_too_low.to(x.dtype)


def is_infinite(x: Value) -> Value:
    return x.apply("abs").compare("equal", math.inf)


def remainder(x: Value, y: Value, is_floored: bool) -> Value:
    """It has the sign of y if the quotient is floored, and else that of x."""
    if not x.is_float:
        return x.apply("prim.remainder", y) if is_floored else x - y * truncated_quotient(x, y)
    # By an infinite divisor, a finite number leaves itself. Floored, it leaves the divisor if their signs differ.
    is_endless = is_infinite(y)
    quotient = (x / y).apply("prim.floor" if is_floored else "prim.trunc")
    rest = x - is_endless.where(x.graph.as_value(0, y.dtype), y) * quotient
    if not is_floored:
        return rest
    return is_endless.apply("prim.bitwise_and", (x * y).compare("less", 0)).where(rest + y, rest)


def sign_of_truncated_remainder(x: Value, y: Value, rest: Value) -> Value:
    """From the roundings of the quotient alone, so that it agrees with them where they are open. It only selects and
    compares: a product of signs would count as rounded, and a test for 0 would then be open too."""
    below, above = ((x / y).apply(f"prim.{rounding}") for rounding in ("floor", "ceil"))
    is_positive = above.compare("greater", 0).compare("equal", y.compare("greater", 0))
    signs = below.compare("not_equal", above).where(is_positive.where(x.graph.as_value(1, x.dtype), -1), 0)
    return is_nan(rest).apply("prim.bitwise_or", is_infinite(y)).where(sign_or_nan(rest), signs)


def total(x: Value, axes: Sequence[int]) -> Value:
    return x.reduce("sum", axes) if x.is_float else last_of_scan(x, list(axes), "prim.int_cumsum", 0)


def holds(x: Value, axes: Sequence[int], of_all: bool) -> Value:
    count = total(x.to(x.graph.dtype("bool")).compare("equal", not of_all), axes)
    return count.compare("equal" if of_all else "greater", 0)


def extreme(x: Value, axes: Sequence[int], largest: bool) -> Value:
    if not x.is_float:
        return ranked(as_lines(x, list(axes)), "prim.topk", 1, 1, k=1, largest=largest)[0]
    return x.reduce("max", axes) if largest else -(-x).reduce("max", axes)


def with_nan_first(x: Value, largest: bool) -> tuple[Value, bool]:
    """A ranking takes NaN for the largest number, but the least entry is a NaN too, if there is one."""
    return (-x, True) if x.is_float and not largest else (x, largest)


def place_of_extreme(x: Value, axes: Sequence[int], largest: bool) -> Value:
    x, largest = with_nan_first(x, largest)
    lines = as_lines(x, list(axes))
    return x.graph.emit("prim.argmax", [lines], lines.shape[:1], x.graph.dtype("int64"), largest=largest)


def exact_product(x: Value, y: Value) -> Value:
    """A sum of integers is exact, which only float64 can stand for."""
    wide = x.graph.dtype("float64")
    return matmul(x.to(wide), y.to(wide)).apply("prim.round").to(x.graph.dtype("int64"))


def by_numbers(x: Value, numbers: Value, filler: Value | float) -> Value:
    """The entries that have these numbers, counted from 1. The number 0 stands for the filler."""
    return take(concatenate([x.graph.as_value(filler, x.dtype).reshape([1]), x.reshape([x.count])], 0), numbers)


def offsets_of_lines(x: Value, axis: int, places: Value) -> Value:
    """Of the entries at these places along the axis."""
    starts = np.arange(x.count).reshape(x.shape).take([0], axis)
    return places * packed(x.shape).strides[axis] + x.graph.constant(starts)


def place_of_running_extreme(x: Value, axis: int, largest: bool) -> Value:
    x, largest = with_nan_first(x, largest)
    return x.apply("prim.running_argmax", dtype=x.graph.dtype("int64"), axis=axis, largest=largest)


def running_extreme(x: Value, axis: int, largest: bool) -> Value:
    if x.is_float:
        return x.apply("prim.cummax", axis=axis) if largest else -(-x).apply("prim.cummax", axis=axis)
    # Equal integers may be too many to try each. Their ranks all differ.
    places = ranked(x, "prim.sort", axis, x.shape[axis], descending=not largest, stable=True)[1]
    ranks = ranked(places, "prim.sort", axis, x.shape[axis])[1]
    return take(x, offsets_of_lines(x, axis, place_of_running_extreme(ranks, axis, largest=True)))


def log_of_sum_of_powers(x: Value, y: Value) -> Value:
    """ln(eˣ + eʸ), of two values of one shape."""
    pairs = concatenate([one.reshape((*one.shape, 1)) for one in (x, y)], len(x.shape))
    return pairs.reduce("logsumexp", [len(x.shape)]).reshape(x.shape)


def scan_by_doubling(x: Value, axis: int, join: Callable[[Value, Value], Value]) -> Value:
    """As a parallel scan takes it. `join` gets an earlier and a later slice."""
    length, reach = x.shape[axis], 1
    while reach < length:
        joined = join(x.narrow(axis, 0, length - reach), x.narrow(axis, reach, length - reach))
        x = concatenate([x.narrow(axis, 0, reach), joined], axis)
        reach *= 2
    return x


def flipped(x: Value, axis: int) -> Value:
    return take(x, x.graph.constant(np.flip(np.arange(x.count).reshape(x.shape), axis))) if x.shape[axis] > 1 else x
