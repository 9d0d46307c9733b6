"""Rules of the ops that work along axes: sums, extremes, scans, rankings and softmax."""

import math
from typing import Any

import torch

from ...building import formulas
from ...building.formulas import as_lines, last_of_scan, ranked, with_an_axis
from ...building.values import Value
from ..rules import Call, axes_of, axis_of, rule
from .entrywise import maximum, minimum

Dims = int | list[int] | None


@rule("sum")
def total(call: Call, x: Value, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Value:
    return formulas.total(x.to(call.dtype), axes_of(x, dim))


@rule("any", "all")
def holds(call: Call, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    return formulas.holds(x, [] if dim == [] else axes_of(x, dim), of_all=call.name == "all")


@rule("mean", "logsumexp")
def float_reduction(call: Call, x: Value, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Value:
    return x.to(call.dtype).reduce(call.name, axes_of(x, dim))


@rule("prod")
def product(call: Call, x: Value, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Any:
    x = x.to(call.dtype)
    return last_of_scan(x, axes_of(x, dim), "prim.cumprod", 1) if x.is_float else NotImplemented


@rule("var", "std", "var_mean", "std_mean")
def variance(call: Call, x: Value, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Any:
    if call.op._overloadname != "correction":
        return NotImplemented
    x, axes = x.widened(), axes_of(x, dim)
    spread = x.reduce("prim.var", axes, correction=float(1 if correction is None else correction))
    spread = spread.apply("sqrt") if call.name.startswith("std") else spread
    return (spread, x.reduce("mean", axes)) if call.name.endswith("mean") else spread


@rule("cumsum", "cumprod")
def scan(call: Call, x: Value, dim: int, dtype: Any = None) -> Any:
    x = with_an_axis(x.to(call.dtype))
    if x.is_float:
        return x.apply("cumsum" if call.name == "cumsum" else "prim.cumprod", axis=dim)
    return x.apply("prim.int_cumsum", dtype=torch.int64, axis=dim) if call.name == "cumsum" else NotImplemented


@rule("_logcumsumexp", "logcumsumexp")
def running_logsumexp(call: Call, x: Value, dim: int) -> Value:
    return with_an_axis(x).apply("prim.logcumsumexp", axis=dim)


@rule("cummax", "cummin")
def running_extreme(call: Call, x: Value, dim: int) -> tuple[Value, Value]:
    x, axis, largest = with_an_axis(x), axis_of(x, dim), call.name == "cummax"
    places = formulas.place_of_running_extreme(x, axis, largest)
    return formulas.running_extreme(x, axis, largest), places


def edges_passed(x: Value, edges: Value, counts_equal: bool) -> Value:
    """For each entry of x. The edges have a last axis of their own."""
    x, edges = x.reshape((*x.shape, 1)), edges.reshape((*edges.shape[:-1], 1, edges.shape[-1]))
    is_beyond = x.compare("less" if counts_equal else "less_equal", edges).compare("equal", False)
    return last_of_scan(is_beyond, [len(is_beyond.shape) - 1], "prim.int_cumsum", 0)


@rule("searchsorted", "bucketize")
def place_among_edges(call: Call, x: Any, y: Any, right: bool = False, side: str | None = None, **_: Any) -> Value:
    """It counts edges, so a sorter changes nothing."""
    edges, x = (x, y) if call.name == "searchsorted" else (y, x)
    if isinstance(x, Value):
        x = x.to(torch.promote_types(x.dtype, edges.dtype))
    else:
        x = call.graph.as_value(x, torch.result_type(torch.empty(0, dtype=edges.dtype, device="cpu"), x))
    return edges_passed(x, edges, right or side == "right")


@rule("topk")
def topk(call: Call, x: Value, k: int, dim: int = -1, largest: bool = True, ordered: bool = True) -> Any:
    return ranked(x, "prim.topk", axis_of(x, dim), k, k=k, largest=largest, sorted=ordered)


@rule("sort")
def sort(call: Call, x: Value, dim: int = -1, descending: bool = False, stable: bool | None = False) -> Any:
    axis = axis_of(x, dim)
    return ranked(x, "prim.sort", axis, with_an_axis(x).shape[axis], descending=descending, stable=bool(stable))


@rule("kthvalue")
def kthvalue(call: Call, x: Value, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    return tuple(part.narrow(axis_of(x, dim), k - 1, 1) for part in topk(call, x, k, dim, largest=False))


@rule("median")
def median(call: Call, x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    lines = as_lines(x, axes_of(x, dim))
    value, index = kthvalue(call, lines, (lines.shape[1] + 1) // 2)
    return value if dim is None else (value, index)


@rule("nanmedian")
def median_of_numbers(call: Call, x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    if not x.is_float or x.count == 0:
        return median(call, x, dim) if x.count else NotImplemented
    lines = as_lines(x, axes_of(x, dim))
    numbers = formulas.total(formulas.is_nan(lines).compare("equal", False), [1])
    # NaN is sorted last.
    middle = formulas.offsets_of_lines(lines, 1, formulas.larger(numbers - 1, 0).apply("prim.floor_divide", 2))
    value, index = (formulas.take(part, middle) for part in sort(call, lines))
    return value if dim is None else (value, index)


@rule("fmax", "fmin")
def extreme_of_numbers(call: Call, x: Value, y: Value) -> Value:
    x, y = call.selected(x), call.selected(y)
    lacks_x, lacks_y = formulas.is_nan(x), formulas.is_nan(y)
    zero, pick = call.selected(0), maximum if call.name == "fmax" else minimum
    both = pick(call, lacks_x.where(zero, x), lacks_y.where(zero, y))  # a NaN would spoil the gradient
    return lacks_y.where(x, lacks_x.where(y, both))


@rule("amax", "amin")
def extreme(call: Call, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    return formulas.extreme(x, axes_of(x, dim), largest="max" in call.name)


@rule("argmax", "argmin")
def place_of_extreme(call: Call, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    return formulas.place_of_extreme(x, axes_of(x, dim), largest="max" in call.name)


@rule("max", "min")
def extreme_and_place(call: Call, x: Value, dim: Value | int | None = None, keepdim: bool = False) -> Any:
    if isinstance(dim, Value):
        return (maximum if call.name == "max" else minimum)(call, x, dim)
    return extreme(call, x) if dim is None else (extreme(call, x, dim), place_of_extreme(call, x, dim))


def rows_without_entries(call: Call, scores: torch.Tensor, dim: int) -> Value | None:
    """Those that are fully masked. The catalogue leaves them undecided, but a reference has an answer for them."""
    is_masked = (scores == -math.inf).all(dim, keepdim=True)
    return call.graph.constant(is_masked) if is_masked.any() else None


def softmax_of_rows(x: Value, op: str, dim: int, masked: Value | None, of_masked: float) -> Value:
    if masked is None:
        return x.apply(op, axis=dim)
    rows = masked.where(x.graph.as_value(0, x.dtype), x).apply(op, axis=dim)
    return masked.where(x.graph.as_value(of_masked, x.dtype), rows)


@rule("_softmax", "_log_softmax", "_safe_softmax")
def softmax(call: Call, x: Value, dim: int, *_: Any, **__: Any) -> Value:
    op = "log_softmax" if call.name == "_log_softmax" else "softmax"
    masked = rows_without_entries(call, call.real_arguments[0], dim)
    of_masked = 0 if call.name == "_safe_softmax" else math.nan
    return softmax_of_rows(with_an_axis(x.to(call.dtype)), op, dim, masked, of_masked)
