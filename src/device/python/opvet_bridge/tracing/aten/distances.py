"""Rules of the distances between rows, and of their backward ops."""

import math
from typing import Any

import torch

from ...building.formulas import put, sign_of, take
from ...building.values import Value
from ..rules import Call, rule
from .indexing import offsets_on_axis

# The numbers of cdist's compute_mode, and the rows beyond which its default takes a matrix product.
PRODUCT_IF_LARGE, ALWAYS_PRODUCT = 0, 1
MOST_ROWS_WITHOUT_PRODUCT = 25


def power_or_zero(x: Value, power: float) -> Value:
    """Of x ≥ 0. At 0 it is 0, and so is its gradient."""
    if power == 1:
        return x
    is_zero = x.compare("equal", 0)
    base = is_zero.where(x.graph.as_value(1, x.dtype), x)
    result = base.apply("sqrt") if power == 0.5 else base.apply("prim.pow", power)
    return is_zero.where(x.graph.as_value(0, x.dtype), result)


def length_of(differences: Value, p: float) -> Value:
    axes, sizes = [len(differences.shape) - 1], differences.apply("abs")
    if p == 0:
        return sizes.compare("not_equal", 0).to(sizes.dtype).reduce("sum", axes)
    if p == math.inf and sizes.count:
        return sizes.reduce("max", axes)
    powers = differences * differences if p == 2 else power_or_zero(sizes, p)
    return power_or_zero(powers.reduce("sum", axes), 1 / p)


def pulled_back(d: Value, differences: Value, lengths: Value, p: float) -> Value:
    """The gradient of each difference."""
    d, lengths = (one.to(differences.dtype).reshape((*differences.shape[:-1], 1)) for one in (d, lengths))
    signs, sizes = sign_of(differences), differences.apply("abs")
    if p in (0, 1):
        return signs * d * p
    if p == math.inf:
        return sizes.compare("equal", lengths).where(signs * d, 0)
    return (differences if p == 2 else signs * power_or_zero(sizes, p - 1)) * d * power_or_zero(lengths, 1 - p)


def all_differences(x: Value, y: Value) -> Value:
    """With the axes [..., rows of x, rows of y, columns]."""
    x, y = x.widened(), y.widened()
    return x.reshape((*x.shape[:-1], 1, x.shape[-1])) - y.reshape((*y.shape[:-2], 1, *y.shape[-2:]))


@rule("_cdist_forward")
def cdist(call: Call, x: Value, y: Value, p: float, mode: int | None) -> Any:
    is_large = max(x.shape[-2], y.shape[-2]) > MOST_ROWS_WITHOUT_PRODUCT
    if p == 2 and (mode == ALWAYS_PRODUCT or (is_large and (mode or 0) == PRODUCT_IF_LARGE)):
        return NotImplemented  # torch.cdist calls another op for these
    return length_of(all_differences(x, y), p)


@rule("_cdist_backward")
def cdist_backward(call: Call, d: Value, x: Value, y: Value, p: float, lengths: Value) -> Value:
    terms = pulled_back(d, all_differences(x, y), lengths, p)
    return terms.reduce("sum", [len(terms.shape) - 2])


def offsets_of_pairs(x: Value) -> list[Value]:
    """Of the first and of the second row of each."""
    rows = torch.triu_indices(x.shape[0], x.shape[0], 1, device="cpu")
    return [offsets_on_axis(x, 0, x.graph.constant(one)) for one in rows]


@rule("_pdist_forward")
def pdist(call: Call, x: Value, p: float = 2) -> Value:
    first, second = offsets_of_pairs(x)
    return length_of(take(x, first).widened() - take(x, second), p)


@rule("_pdist_backward")
def pdist_backward(call: Call, d: Value, x: Value, p: float, lengths: Value) -> Value:
    first, second = offsets_of_pairs(x)
    terms = pulled_back(d, take(x, first).widened() - take(x, second), lengths, p)
    zeros = call.graph.as_value(0, terms.dtype).expand(x.shape)
    return put(put(zeros, first, terms, accumulate=True), second, -terms, accumulate=True)
