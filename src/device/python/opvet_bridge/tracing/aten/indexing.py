"""Rules of the ops that move entries. An index becomes offsets into the flat tensor, for prim.take and prim.put."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ...building.formulas import by_numbers, put, take, with_an_axis
from ...building.values import Value, broadcast_shape, concatenate
from ...tensors import packed
from ..rules import Call, axis_of, rule

Indices = Sequence[Value | None]

# Each takes entries of its first argument, or zeros, as its other arguments say.
REARRANGEMENTS = (
    *("flip", "roll", "repeat", "diag_embed", "im2col", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle"),
    *(f"{name}{axes}d" for name in ("reflection_pad", "replication_pad", "upsample_nearest") for axes in (1, 2, 3)),
)


def counting(count: int) -> torch.Tensor:
    """On the CPU, whatever the default device is."""
    return torch.arange(count, device="cpu")


def rearranged(call: Call, x: Value, filler: float, *arguments: Any, **options: Any) -> Value:
    """The op itself, run on the entries' numbers from 1 on, tells where each goes."""
    numbers = counting(x.count + 1)[1:].double().reshape(x.shape)
    offsets = call.graph.constant(call.op(numbers, *arguments, **options).long())
    return by_numbers(x, offsets, filler)


@rule(*REARRANGEMENTS)
def rearrangement(call: Call, x: Value, *arguments: Any, **options: Any) -> Value:
    return rearranged(call, x, 0, *arguments, **options)


@rule("constant_pad_nd")
def pad(call: Call, x: Value, widths: list[int], value: float = 0) -> Value:
    return rearranged(call, x, value, widths)


@rule("tril", "triu")
def triangle(call: Call, x: Value, diagonal: int = 0) -> Value:
    return call.graph.constant(call.op(torch.ones(x.shape[-2:], dtype=torch.bool, device="cpu"), diagonal)).where(x, 0)


@rule("cat")
def cat(call: Call, parts: list[Value], dim: int = 0) -> Value:
    # A part of shape [0] may stand beside any others.
    return concatenate([call.selected(part) for part in parts if len(part.shape) == len(call.shape)], dim)


@rule("stack")
def stack(call: Call, parts: list[Value], dim: int = 0) -> Value:
    shape = list(call.shape)
    shape[dim] = 1
    return cat(call, [part.reshape(shape) for part in parts], dim)


def offsets_by_axis(x: Value, indices: Sequence[Value]) -> Value:
    """From one index for each axis of x, which broadcast. A negative one counts from the end."""
    terms = [
        index.to(torch.int64).apply("prim.remainder", max(size, 1)) * stride
        for index, size, stride in zip(indices, x.shape, packed(x.shape).strides)
    ]
    return functools.reduce(Value.__add__, terms)


def every_index(x: Value, size: int, axes_after: int) -> Value:
    return x.graph.constant(counting(size).reshape([size] + [1] * axes_after))


def offsets_along(x: Value, dim: int, index: Value) -> Value:
    """As gather and scatter read their index."""
    x, index = with_an_axis(x), with_an_axis(index)
    ranges = [every_index(x, size, len(index.shape) - 1 - axis) for axis, size in enumerate(index.shape)]
    ranges[dim] = index
    return offsets_by_axis(x, ranges)


def offsets_of_subscript(x: Value, indices: Indices) -> Value:
    """As x[i, :, j] reads integer tensors: their axes stand in their place if they are neighbours, and else first."""
    x = with_an_axis(x)
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    whole = [axis for axis in range(len(x.shape)) if axis not in given]
    are_neighbours = max(given) - min(given) == len(given) - 1
    later = [axis for axis in whole if axis > min(given) or not are_neighbours]
    rank = len(broadcast_shape(*given.values()))
    by_axis = {axis: index.reshape(index.shape + (1,) * len(later)) for axis, index in given.items()}
    for place, axis in enumerate(whole):
        by_axis[axis] = every_index(x, x.shape[axis], len(whole) - 1 - place + (0 if axis in later else rank))
    return offsets_by_axis(x, [by_axis[axis] for axis in sorted(by_axis)])


def offsets_on_axis(x: Value, dim: int, index: Value) -> Value:
    return offsets_of_subscript(x, [None] * axis_of(x, dim) + [index])


def without_masks(call: Call, indices: Indices) -> Indices:
    """A mask sets the shape of what it selects, so the trace holds only for this one."""
    plain: list[Value | None] = []
    for index, real in zip(indices, call.real_arguments[1]):
        if index is not None and index.dtype in (torch.bool, torch.uint8):
            call.assume(real)
            plain += map(call.graph.constant, real.nonzero().unbind(1))
        else:
            plain.append(index)
    return plain


@rule("index", "_unsafe_index")
def subscript(call: Call, x: Value, indices: Indices) -> Value:
    return take(x, offsets_of_subscript(x, without_masks(call, indices)))


@rule("index_put", "_unsafe_index_put")
def assign(call: Call, x: Value, indices: Indices, values: Value, accumulate: bool = False) -> Value:
    mask = indices[-1]
    is_one_mask = mask is not None and mask.dtype == torch.bool and not any(indices[:-1])
    if mask and is_one_mask and values.count == 1 and not accumulate:
        axes_after = len(x.shape) - (len(indices) - 1) - len(mask.shape)
        return mask.reshape(mask.shape + (1,) * axes_after).where(call.selected(values).reshape([]), x)
    return put(x, offsets_of_subscript(x, without_masks(call, indices)), values, accumulate)


@rule("masked_select")
def masked_select(call: Call, x: Value, mask: Value) -> Value:
    call.assume(call.real_arguments[1])
    shape = broadcast_shape(x, mask)
    return take(x.expand(shape), call.graph.constant(call.real_arguments[1].expand(shape).flatten().nonzero()[:, 0]))


@rule("take")
def take_flat(call: Call, x: Value, index: Value) -> Value:
    return index_select(call, x.reshape([x.count]), 0, index)


@rule("index_select")
def index_select(call: Call, x: Value, dim: int, index: Value) -> Value:
    return take(x, offsets_on_axis(x, dim, index))


@rule("embedding")
def embedding(
    call: Call, table: Value, index: Value, padding_index: int = -1, by_frequency: bool = False, *_: Any
) -> Any:
    if by_frequency:
        return NotImplemented
    rows = index_select(call, table, 0, index)
    if padding_index < 0:
        return rows
    return index.reshape((*index.shape, 1)).compare("equal", padding_index).where(rows.apply("prim.detach"), rows)


@rule("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(call: Call, table: Value, index: Value, starts: Value, *options: Any) -> Any:
    defaults = (False, 0, False, None, False, -1)
    by_frequency, mode, _, weights, _, padding_index = options + defaults[len(options) :]
    how = ("sum", "mean", "max")[mode]
    if by_frequency or how == "max" or padding_index >= 0:
        return NotImplemented
    call.assume(call.real_arguments[2])
    bags = (
        torch.searchsorted(call.real_arguments[2][: call.shape[0]].cpu().long(), counting(index.count), right=True) - 1
    )
    rows = index_select(call, table, 0, index).widened()
    rows = rows * weights.reshape([index.count, 1]) if weights else rows
    sums = call.graph.as_value(0, rows.dtype).expand(call.shape)
    sums = put(sums, offsets_on_axis(sums, 0, call.graph.constant(bags)), rows, accumulate=True)
    counts = bags.bincount(minlength=call.shape[0]).clamp(min=1)[:, None]
    return (sums if how == "sum" else sums / call.graph.constant(counts)), None, None, None


@rule("index_add", "index_copy", "index_fill")
def write_slices(call: Call, x: Value, dim: int, index: Value, source: Any, alpha: float = 1) -> Value:
    offsets = offsets_on_axis(x, dim, with_an_axis(index))
    return put(x, offsets, source if alpha == 1 else source * alpha, call.name == "index_add")


@rule("gather")
def gather(call: Call, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    return take(x, offsets_along(x, dim, index))


def scattered_part(source: Value, index: Value) -> Value:
    """A source may be larger than its index."""
    is_whole = source.count == index.count
    return source.reshape(index.shape) if is_whole else source.strided(index.shape, packed(source.shape).strides)


@rule("scatter", "scatter_add")
def scatter(call: Call, x: Value, dim: int, index: Value, source: Value | float, reduce: str | None = None) -> Any:
    if reduce == "multiply":
        return NotImplemented
    values = scattered_part(source, index) if isinstance(source, Value) else source
    return put(x, offsets_along(x, dim, index), values, call.name == "scatter_add" or reduce == "add")


@rule("scatter_reduce")
def scatter_reduce(
    call: Call, x: Value, dim: int, index: Value, source: Value, reduce: str, include_self: bool = True
) -> Any:
    offsets, values = offsets_along(x, dim, index), scattered_part(source, index)
    start = x if include_self else put(x, offsets, {"amax": -torch.inf, "amin": torch.inf}.get(reduce, 0) * x.is_float)
    if reduce == "sum":
        return put(start, offsets, values, accumulate=True)
    if not x.is_float or reduce == "prod":
        return NotImplemented
    if reduce == "mean":
        counts = put(call.graph.as_value(int(include_self), torch.int64).expand(x.shape), offsets, 1, accumulate=True)
        return put(start, offsets, values, accumulate=True) / counts.compare("greater", 0).where(counts, 1)
    # A table with a row for each entry of x: that entry, then its values, then that entry again as padding.
    call.assume(call.real_arguments[2])
    targets = counting(x.count).reshape(x.shape).gather(dim, call.real_arguments[2].cpu()).flatten()
    ordered, places = targets.sort()
    columns = counting(len(ordered)) - torch.searchsorted(ordered, ordered)
    table = counting(x.count)[:, None].repeat(1, int(columns.max()) + 2 if len(columns) else 1)
    table[ordered, columns + 1] = x.count + places
    rows = take(concatenate([start.reshape([x.count]), values.reshape([values.count])], 0), call.graph.constant(table))
    return rows.reduce("max", [1]) if reduce == "amax" else -(-rows).reduce("max", [1])


@rule("bincount")
def bincount(call: Call, index: Value, weights: Value | None = None, minlength: int = 0) -> Any:
    if call.shape[0] > minlength:
        call.assume(call.real_arguments[0])  # the largest index sets the length
    zeros = call.selected(0).expand(call.shape)
    return put(zeros, offsets_on_axis(zeros, 0, index), weights or 1, accumulate=True)
