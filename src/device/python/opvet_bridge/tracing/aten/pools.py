"""Rules of the pools, and of their backward ops."""

import math
from typing import Any

import torch

from ...building.formulas import place_of_extreme, take
from ...building.values import Value, concatenate
from ..rules import Call, named, rule
from .indexing import counting
from .layers import by_axis
from .windows import added_at_taps, as_channels, offsets_of_taps, taps_of


def pooled_axes(call: Call) -> int:
    return 3 if "3d" in call.name else 2


def window_of(call: Call, given: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    sizes = {"kernel": given["kernel_size"], "stride": given["stride"] or given["kernel_size"]}
    sizes |= {name: given[name] for name in ("padding", "dilation") if name in given}
    return {name: by_axis(size, pooled_axes(call)) for name, size in sizes.items()}


def sliding_places(window: dict[str, tuple[int, ...]], results: tuple[int, ...]) -> list[torch.Tensor]:
    dilations = window.get("dilation", (1,) * len(results))
    axes = zip(results, window["kernel"], window["stride"], window["padding"], dilations)
    return [
        counting(count)[:, None] * stride + counting(kernel) * dilation - padding
        for count, kernel, stride, padding, dilation in axes
    ]


def adaptive_edges(length: int, count: int) -> list[tuple[int, int]]:
    return [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]


def adaptive_offsets(extent: tuple[int, ...], results: tuple[int, ...]) -> torch.Tensor:
    tables = []
    for length, count in zip(extent, results):
        starts, ends = torch.tensor(adaptive_edges(length, count), device="cpu").split(1, 1)
        places = starts + counting(int((ends - starts).max()))
        tables.append(places.where(places < ends, -1))
    return offsets_of_taps(tables, extent)


def pooled(call: Call, op: str, x: Value, **attrs: Any) -> Value:
    """The axes before the pooled ones may lack a batch."""
    axes = pooled_axes(call)
    channels = (1, math.prod(x.shape[:-axes]))
    return call.graph.emit(op, [x.reshape(channels + x.shape[-axes:])], channels + call.shape[-axes:], x.dtype, **attrs)


def offsets_of_largest(call: Call, x: Value, offsets: torch.Tensor) -> Value:
    """Where a window has only −∞, a tap outside the channel stands for the first one inside."""
    channels = as_channels(x, pooled_axes(call))
    taps = taps_of(channels, call.graph.constant(offsets), -math.inf)
    best = place_of_extreme(taps, [3], largest=True).reshape(taps.shape[:3])
    inside = offsets.where(offsets < channels.shape[2], offsets.amin(1, keepdim=True))
    return take(call.graph.constant(inside), best + call.graph.constant(counting(len(offsets)) * offsets.shape[1]))


@rule("max_pool2d_with_indices", "max_pool3d_with_indices")
def max_pool(call: Call, x: Value, *arguments: Any, **options: Any) -> tuple[Value, Value]:
    given, axes = named(call.op, (x, *arguments), options), pooled_axes(call)
    window = window_of(call, given)
    offsets = offsets_of_taps(sliding_places(window, call.shape[-axes:]), x.shape[-axes:])
    out = pooled(call, "prim.max_pool", x, ceil_mode=given["ceil_mode"], **window)
    return out, offsets_of_largest(call, x, offsets)


def average_windows(call: Call, given: dict[str, Any], results: tuple[int, ...]) -> tuple[Value, Value | int]:
    """Their offsets, and the divisor of each."""
    window, extent = window_of(call, given), given["self"].shape[-len(results) :]
    places = sliding_places(window, results)
    margins = window["padding"] if given["count_include_pad"] else (0,) * len(extent)
    padded = [size + 2 * margin for size, margin in zip(extent, margins)]
    is_counted = offsets_of_taps([table + margin for table, margin in zip(places, margins)], padded) < math.prod(padded)
    counts = call.graph.constant(is_counted.sum(1, keepdim=True))
    return call.graph.constant(offsets_of_taps(places, extent)), given["divisor_override"] or counts


@rule("avg_pool2d", "avg_pool3d")
def avg_pool(call: Call, x: Value, *arguments: Any, **options: Any) -> Any:
    given, axes = named(call.op, (x, *arguments), options), pooled_axes(call)
    if not x.is_float:
        return NotImplemented
    if given["divisor_override"] is None:
        flags = {"ceil_mode": given["ceil_mode"], "count_padding": given["count_include_pad"]}
        return pooled(call, "prim.avg_pool", x, **flags, **window_of(call, given))
    offsets, divisor = average_windows(call, given, call.shape[-axes:])
    return taps_of(as_channels(x.widened(), axes), offsets, 0).reduce("sum", [3]) / divisor


@rule("_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_pool(call: Call, x: Value, sizes: list[int]) -> Any:
    op = "max" if "max" in call.name else "mean"
    out = x.widened()
    for axis, size in enumerate(sizes, len(x.shape) - len(sizes)):
        edges = adaptive_edges(x.shape[axis], size)
        out = concatenate([out.narrow(axis, start, end - start).reduce(op, [axis]) for start, end in edges], axis)
    if op == "mean":
        return out
    return out, offsets_of_largest(call, x, adaptive_offsets(x.shape[-len(sizes) :], tuple(sizes)))


def shared_out(call: Call, d: Value, offsets: Value, divisors: Value | int) -> Value:
    channels = as_channels(d.widened(), pooled_axes(call))
    shares = channels.reshape((*channels.shape, 1)) / divisors
    return added_at_taps(shares, offsets, math.prod(call.shape[-pooled_axes(call) :]))


@rule("avg_pool2d_backward", "avg_pool3d_backward")
def avg_pool_backward(call: Call, d: Value, *arguments: Any, **options: Any) -> Value:
    given = named(call.op, (d, *arguments), options)
    return shared_out(call, d, *average_windows(call, given, d.shape[-pooled_axes(call) :]))


@rule("_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward")
def adaptive_avg_pool_backward(call: Call, d: Value, x: Value) -> Value:
    extent = x.shape[-pooled_axes(call) :]
    offsets = adaptive_offsets(extent, d.shape[-len(extent) :])
    counts = (offsets < math.prod(extent)).sum(1, keepdim=True)
    return shared_out(call, d, call.graph.constant(offsets), call.graph.constant(counts))


@rule(
    *(f"max_pool{axes}d_with_indices_backward" for axes in (2, 3)),
    *(f"{kind}_max_pool{axes}d_backward" for kind in ("adaptive", "fractional") for axes in (2, 3)),
)
def max_pool_backward(call: Call, d: Value, *arguments: Any, **options: Any) -> Value:
    axes = pooled_axes(call)
    shape = (*as_channels(d, axes).shape, 1)
    indices = named(call.op, (d, *arguments), options)["indices"]
    return added_at_taps(d.widened().reshape(shape), indices.reshape(shape), math.prod(call.shape[-axes:]))
