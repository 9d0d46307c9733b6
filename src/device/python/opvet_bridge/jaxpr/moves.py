"""Rules of the primitives that move entries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax

from ..building.formulas import by_numbers, larger, put, smaller, take
from ..building.padding import numbers_of, padded
from ..building.values import Value, concatenate
from ..tensors import Shape, packed
from .rules import Item, Step, rule


@rule("iota")
def count_along_axis(step: Step) -> Value:
    return step.graph.value_of(np.indices(step.shape, sparse=True)[step.parameters["dimension"]])


@rule("reshape", "squeeze")
def reshape(step: Step) -> Value:
    order = step.parameters.get("dimensions") if step.name == "reshape" else None
    return step.x.permute(order or ()).reshape(step.shape)


@rule("transpose")
def transpose(step: Step) -> Value:
    return step.x.permute(step.parameters["permutation"])


@rule("broadcast_in_dim")
def broadcast(step: Step) -> Value:
    lengths = dict(zip(step.parameters["broadcast_dimensions"], step.x.shape))
    return step.x.reshape([lengths.get(axis, 1) for axis in range(len(step.shape))])


@rule("slice")
def cut(step: Step) -> Value:
    strides = packed(step.x.shape).strides
    steps = step.parameters["strides"] or [1] * len(strides)
    start = sum(int(first) * stride for first, stride in zip(step.parameters["start_indices"], strides))
    return step.x.strided(step.shape, [stride * int(one) for stride, one in zip(strides, steps)], start)


@rule("split", "unstack")
def split(step: Step) -> list[Value]:
    axis = step.parameters["axis"]
    sizes = list(map(int, step.parameters.get("sizes", [1] * step.x.shape[axis])))
    return [step.x.narrow(axis, sum(sizes[:place]), size) for place, size in enumerate(sizes)]


@rule("concatenate")
def join(step: Step) -> Value:
    return concatenate(step.values, step.parameters["dimension"])


@rule("stack")
def stack(step: Step) -> Value:
    axis = step.parameters["axis"]
    return concatenate([x.reshape((*x.shape[:axis], 1, *x.shape[axis:])) for x in step.values], axis)


@rule("rev", "tile")
def rearrange(step: Step) -> Value:
    """The primitive itself, run on the entries' numbers, tells where each goes."""
    numbers = step.primitive.bind(numbers_of(step.x.shape), **step.parameters)
    return take(step.x, step.graph.constant(np.asarray(numbers, int) - 1))


@rule("pad")
def pad(step: Step) -> Value:
    return padded(step.x, step.values[1], step.parameters["padding_config"])


def clamped(index: Value, last: int) -> Value:
    return smaller(larger(index.to(index.graph.dtype("int64")), 0), last)


def window_at(x: Value, starts: Sequence[Item], shape: Shape) -> int | Value:
    """The offset of its first entry. JAX moves a window back inside."""
    axes = list(zip(starts, np.subtract(x.shape, shape).tolist(), packed(x.shape).strides))
    if all(start.is_known for start in starts):
        return sum(min(max(int(start.array), 0), last) * stride for start, last, stride in axes)
    offset = x.graph.as_value(0, x.graph.dtype("int64"))
    for start, last, stride in axes:
        offset = offset + clamped(start.value, last) * stride
    return offset


def offsets_in_window(x: Value, shape: Shape) -> Value:
    return x.graph.constant(numbers_of(x.shape)[tuple(map(slice, shape))].astype(int) - 1)


@rule("dynamic_slice")
def read_window(step: Step) -> Value:
    x, start = step.x, window_at(step.x, step.inputs[1:], step.shape)
    if isinstance(start, int):
        return x.strided(step.shape, packed(x.shape).strides, start)
    return take(x, offsets_in_window(x, step.shape) + start)


@rule("dynamic_update_slice")
def write_window(step: Step) -> Value:
    x, update = step.x, step.inputs[1].value
    return put(x, offsets_in_window(x, update.shape) + window_at(x, step.inputs[2:], update.shape), update)


def gathered_numbers(x: Value, indices: Item, axes: lax.GatherDimensionNumbers, sizes: Shape, mode: Any) -> Value:
    """Those of the entries that a gather reads, with 0 for a slice that is dropped since it lies outside."""
    drops = mode == lax.GatherScatterMode.FILL_OR_DROP

    def numbers_at(starts: Any) -> Value:
        found = lax.gather(numbers_of(x.shape), starts, axes, sizes, mode="fill" if drops else "clip", fill_value=0)
        return x.graph.constant(np.asarray(found, int))

    if indices.is_known:
        return numbers_at(indices.array)
    starts = indices.value
    numbers, batch = numbers_at(np.zeros(starts.shape, np.int32)), iter(starts.shape)
    shape = [1 if axis in axes.offset_dims else next(batch) for axis in range(len(numbers.shape))]
    insides = []
    for place, axis in enumerate(axes.start_index_map):
        start = starts.narrow(len(starts.shape) - 1, place, 1).reshape(shape)
        kept = clamped(start, x.shape[axis] - sizes[axis])
        numbers = numbers + kept * packed(x.shape).strides[axis]
        insides += [kept.compare("equal", start)] if drops else []
    for is_inside in insides:
        numbers = is_inside.where(numbers, 0)
    return numbers


@rule("gather")
def gather(step: Step) -> Value:
    parameters = step.parameters
    axes, sizes = parameters["dimension_numbers"], parameters["slice_sizes"]
    numbers = gathered_numbers(step.x, step.inputs[1], axes, sizes, parameters["mode"])
    return by_numbers(step.x, numbers, np.asarray(parameters["fill_value"] or 0).item())


@rule("scatter", "scatter-add", "scatter-sub")
def scatter(step: Step) -> Value:
    """It writes where the same gather would read."""
    x, updates, given = step.x, step.inputs[2].value, step.parameters["dimension_numbers"]
    axes = lax.GatherDimensionNumbers(*given)
    windows = iter(updates.shape[axis] for axis in axes.offset_dims)
    single = (*axes.collapsed_slice_dims, *axes.operand_batching_dims)
    sizes = tuple(1 if axis in single else next(windows) for axis in range(len(x.shape)))
    numbers = gathered_numbers(x, step.inputs[1], axes, sizes, step.parameters["mode"])
    # An entry in front takes what is dropped.
    flat = concatenate([step.graph.as_value(0, x.dtype).reshape([1]), x.reshape([x.count])], 0)
    written = put(flat, numbers, -updates if step.name == "scatter-sub" else updates, accumulate=step.name != "scatter")
    return written.narrow(0, 1, x.count)
