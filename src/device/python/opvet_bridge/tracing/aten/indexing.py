"""Rules of the ops that move entries. An index becomes offsets into the flat tensor, for prim.take and prim.put."""

import functools
import math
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
    *(f"{name}{axes}d" for name in ("reflection_pad", "replication_pad") for axes in (1, 2, 3)),
)


def counting(count: int) -> torch.Tensor:
    """On the CPU, whatever the default device is."""
    return torch.arange(count, device="cpu")


def numbered(x: Value, first: int = 0) -> torch.Tensor:
    """The numbers of its entries, in a dtype that every op takes."""
    return (counting(x.count) + first).double().reshape(x.shape)


def rearranged(call: Call, x: Value, filler: float, *arguments: Any, **options: Any) -> Value:
    """The op itself, run on the entries' numbers from 1 on, tells where each goes."""
    offsets = call.graph.constant(call.op(numbered(x, 1), *arguments, **options).long())
    return by_numbers(x, offsets, filler)


@rule(*REARRANGEMENTS)
def rearrangement(call: Call, x: Value, *arguments: Any, **options: Any) -> Value:
    return rearranged(call, x, 0, *arguments, **options)


@rule("constant_pad_nd")
def pad(call: Call, x: Value, widths: list[int], value: float = 0) -> Value:
    return rearranged(call, x, value, widths)


@rule(*(f"{name}_pad{axes}d_backward" for name in ("reflection", "replication") for axes in (1, 2, 3)))
def pad_backward(call: Call, d: Value, x: Value, widths: list[int]) -> Value:
    offsets = getattr(torch.ops.aten, call.name.removesuffix("_backward"))(numbered(x), widths).long()
    return put(call.selected(0).expand(x.shape), call.graph.constant(offsets), d, accumulate=True)


@rule("diagonal_scatter", "as_strided_scatter")
def replace_view(call: Call, x: Value, source: Value, *arguments: Any, **options: Any) -> Any:
    real = call.real_arguments[0]
    if call.name == "as_strided_scatter" and (real.storage_offset() or not real.is_contiguous()):
        return NotImplemented  # its strides count in the memory of x
    offsets = call.op(numbered(x), numbered(source, x.count), *arguments, **options).long()
    both = concatenate([x.reshape([x.count]), source.to(x.dtype).reshape([source.count])], 0)
    return take(both, call.graph.constant(offsets))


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


def numbers_in_mask(mask: Value, shape: Sequence[int]) -> Value:
    """Its true entries count from 1 on, and the others are 0."""
    flat = mask.to(torch.bool).expand(shape).reshape([math.prod(shape)])
    return flat.where(flat.apply("prim.int_cumsum", dtype=torch.int64, axis=0), 0).reshape(shape)


@rule("masked_scatter")
def masked_scatter(call: Call, x: Value, mask: Value, source: Value) -> Value:
    return mask.to(torch.bool).where(by_numbers(source, numbers_in_mask(mask, call.shape), 0), x)


@rule("masked_scatter_backward")
def masked_scatter_backward(call: Call, d: Value, mask: Value, shape: list[int]) -> Value:
    count, whole = math.prod(shape), broadcast_shape(d, mask)
    return put(call.selected(0).expand([count + 1]), numbers_in_mask(mask, whole), d).narrow(0, 1, count)


@rule("put")
def put_flat(call: Call, x: Value, index: Value, source: Value, accumulate: bool = False) -> Value:
    return put(x, offsets_on_axis(x.reshape([x.count]), 0, index), source.reshape(index.shape), accumulate)


@rule("take")
def take_flat(call: Call, x: Value, index: Value) -> Value:
    return index_select(call, x.reshape([x.count]), 0, index)


@rule("index_select")
def index_select(call: Call, x: Value, dim: int, index: Value) -> Value:
    return take(x, offsets_on_axis(x, dim, index))


def with_scaled_gradient(rows: Value, index: Value, count: int) -> Value:
    """The gradient of each is divided by how often the index, which is below `count`, names it."""
    if not rows.has_gradient:
        return rows
    index = index.to(torch.int64)
    uses = take(put(rows.graph.as_value(0, torch.int64).expand([count]), index, 1, accumulate=True), index)
    fixed = rows.apply("prim.detach")
    return fixed + (rows - fixed) / uses.reshape((*index.shape, 1))


@rule("embedding")
def embedding(
    call: Call, table: Value, index: Value, padding_index: int = -1, by_frequency: bool = False, *_: Any
) -> Value:
    rows = index_select(call, table, 0, index)
    rows = with_scaled_gradient(rows, index, table.shape[0]) if by_frequency else rows
    if padding_index < 0:
        return rows
    return index.reshape((*index.shape, 1)).compare("equal", padding_index).where(rows.apply("prim.detach"), rows)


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


@rule("bincount")
def bincount(call: Call, index: Value, weights: Value | None = None, minlength: int = 0) -> Any:
    if call.shape[0] > minlength:
        call.assume(call.real_arguments[0])  # the largest index sets the length
    zeros = call.selected(0).expand(call.shape)
    return put(zeros, offsets_on_axis(zeros, 0, index), weights or 1, accumulate=True)
