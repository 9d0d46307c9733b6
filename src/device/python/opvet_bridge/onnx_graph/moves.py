"""Rules of the ops that move entries."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..building.formulas import by_numbers, larger, put, smaller, take
from ..building.padding import numbers_of
from ..building.values import Value, concatenate
from ..tensors import packed
from .items import Item
from .nodes import Node
from .rules import Step, exact_rule, expansion, rule
from .windows import Windows

if TYPE_CHECKING:
    from .interpreter import Interpreter

# By the places of the inputs whose entries they move. Their other inputs say where.
REARRANGEMENTS = {
    **dict.fromkeys(("Slice", "Tile", "Trilu", "DepthToSpace", "SpaceToDepth", "ReverseSequence", "Compress"), (0,)),
    "MaxUnpool": (0,),
    "TensorScatter": (0, 1),
    "Pad": (0, 2),
}


def assume_from(step: Step, first: int) -> None:
    for item in filter(None, step.inputs[first:]):
        item.assumed()


@exact_rule("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand")
def in_other_shape(step: Step) -> Value:
    assume_from(step, 1)
    return step.x


@expansion("Squeeze", "Unsqueeze")
def with_axes_as_attribute(_interpreter: Interpreter, node: Node, x: Item, *_: Item) -> Any:
    """For old opsets, onnx.reference takes them one after the other."""
    return x.with_integers(node.op, node.attrs["axes"]) if "axes" in node.attrs else NotImplemented


@rule("ConstantOfShape")
def filled(step: Step) -> list[None]:
    assume_from(step, 0)
    return [None]


@exact_rule("Transpose")
def transpose(step: Step) -> Value:
    return step.x.permute(step.attrs.get("perm") or range(len(step.shape))[::-1])


@exact_rule("Concat")
def join(step: Step) -> Value:
    return concatenate(step.values, step.axis)


@exact_rule("Split")
def split(step: Step) -> list[Value]:
    assume_from(step, 1)
    sizes = [result.shape[step.axis] for result in step.results]
    return [step.x.narrow(step.axis, start, size) for start, size in zip(itertools.accumulate([0, *sizes]), sizes)]


def at_offsets(x: Value, offsets: np.ndarray) -> Value:
    """A view where it is one, since a large case is cut into tiles along those."""
    if offsets.size == 0:
        return x.strided(offsets.shape, [0] * offsets.ndim)
    start = int(offsets.flat[0])
    ones = packed(offsets.shape).strides
    strides = [int(offsets.flat[one]) - start if size > 1 else 0 for one, size in zip(ones, offsets.shape)]
    steps = (places * stride for places, stride in zip(np.indices(offsets.shape, sparse=True), strides))
    if min(strides, default=0) >= 0 and np.array_equal(offsets, start + sum(steps)):
        return x.strided(offsets.shape, strides, start)
    return take(x, x.graph.constant(offsets))


def rearranged(step: Step, moved: Sequence[int]) -> Value:
    """The op itself, run on the entries' numbers from 1 on, tells where each goes. Any other entry is 0."""
    moved = [place for place in moved if step.has(place)]
    arrays: list[Any] = [
        item and (item.array if place in moved else item.assumed()) for place, item in enumerate(step.inputs)
    ]
    parts = [step.value(place) for place in moved]
    for place, part, first in zip(moved, parts, itertools.accumulate([0, *(part.count for part in parts)])):
        arrays[place] = np.asarray(numbers_of(part.shape) + float(first))
    numbers = step.node.run_kernel(arrays)[0].astype(int)
    entries = parts[0] if len(parts) == 1 else concatenate([part.reshape([part.count]) for part in parts], 0)
    if numbers.all():
        return at_offsets(entries, np.asarray(numbers - 1))
    return by_numbers(entries, step.graph.constant(numbers), 0)


@exact_rule(*REARRANGEMENTS)
def rearrangement(step: Step) -> Value:
    return rearranged(step, REARRANGEMENTS[step.op])


@expansion("Pad")
def pad_of_old_opsets(interpreter: Interpreter, node: Node, x: Item, *_: Item) -> Any:
    if "pads" not in node.attrs:
        return NotImplemented
    widths = interpreter.known(np.array(node.attrs["pads"]))
    return x.apply("Pad", widths, node.attrs["value"], mode=node.attrs["mode"])


def indices_of(step: Step, lengths: Any) -> Any:
    """The second input, with a negative index counted from the end. An array where it is known."""
    if step.item(1).is_known:
        return step.item(1).array.astype(int) % np.maximum(lengths, 1)
    indices = step.value(1).to(step.graph.dtype("int64"))
    return indices.apply("prim.remainder", step.graph.constant(np.asarray(np.maximum(lengths, 1))))


def shifted(starts: np.ndarray, steps: Any, stride: int) -> Any:
    return steps * stride + (steps.graph.constant(starts) if isinstance(steps, Value) else starts)


def offsets_of_axes(shape: Sequence[int], strides: Sequence[int]) -> np.ndarray:
    return np.asarray(sum(map(np.multiply, np.indices(shape, sparse=True), strides), np.zeros(shape, int)))


def offsets_of_slices(step: Step) -> Any:
    """As Gather reads its indices."""
    shape, axis, given = step.item(0).shape, step.axis, step.item(1).shape
    strides = packed(shape).strides
    starts = offsets_of_axes(
        shape[:axis] + (1,) * len(given) + shape[axis + 1 :], strides[:axis] + (0,) * len(given) + strides[axis + 1 :]
    )
    indices = indices_of(step, shape[axis])
    return shifted(starts, indices.reshape(given + (1,) * len(shape[axis + 1 :])), strides[axis])


def offsets_of_elements(step: Step) -> Any:
    """As GatherElements and ScatterElements read theirs."""
    shape, axis = step.item(0).shape, step.axis
    strides = packed(shape).strides
    starts = offsets_of_axes(step.item(1).shape, (*strides[:axis], 0, *strides[axis + 1 :]))
    return shifted(starts, indices_of(step, shape[axis]), strides[axis])


def offsets_of_points(step: Step) -> Any:
    """As GatherND and ScatterND read theirs."""
    shape, (*points, depth), batch = step.item(0).shape, step.item(1).shape, step.attrs.get("batch_dims", 0)
    strides, rest, between = packed(shape).strides, shape[batch + depth :], len(points) - batch
    starts = offsets_of_axes(
        (*points[:batch], *[1] * between, *rest), (*strides[:batch], *[0] * between, *strides[batch + depth :])
    )
    indices, weights = (
        indices_of(step, np.array(shape[batch : batch + depth])),
        np.array(strides[batch : batch + depth]),
    )
    steps: Any
    if isinstance(indices, Value):
        terms = indices * step.graph.constant(weights)
        steps = terms.apply("prim.int_cumsum", axis=-1).narrow(len(points), depth - 1, 1)
    else:
        steps = np.asarray(indices @ weights)
    return shifted(starts, steps.reshape((*points, *[1] * len(rest))), 1)


OFFSETS = {
    "Gather": offsets_of_slices,
    **dict.fromkeys(("GatherElements", "ScatterElements"), offsets_of_elements),
    **dict.fromkeys(("GatherND", "ScatterND"), offsets_of_points),
}


@exact_rule("Gather", "GatherElements", "GatherND")
def gather(step: Step) -> Value:
    offsets = OFFSETS[step.op](step)
    return take(step.x, offsets) if isinstance(offsets, Value) else at_offsets(step.x, np.asarray(offsets))


def combined_in_turns(x: Value, offsets: np.ndarray, updates: Value, how: str) -> Value:
    """Each turn takes one update for each entry that still has some."""
    combine: Any = {"mul": Value.__mul__, "max": larger, "min": smaller}[how]
    waiting = np.arange(offsets.size)
    while waiting.size:
        targets, firsts = np.unique(offsets.ravel()[waiting], return_index=True)
        places = x.graph.constant(targets)
        x = put(x, places, combine(take(x, places), at_offsets(updates, waiting[firsts])))
        waiting = np.delete(waiting, firsts)
    return x


@expansion("Scatter")
def scatter_of_old_opsets(_interpreter: Interpreter, node: Node, x: Item, indices: Item, updates: Item) -> Item:
    return x.apply("ScatterElements", indices, updates, axis=node.attrs["axis"])


@rule("ScatterElements", "ScatterND")
def scatter(step: Step) -> Any:
    offsets, how = OFFSETS[step.op](step), step.attrs.get("reduction", "none")
    if how in ("mul", "max", "min"):
        return NotImplemented if isinstance(offsets, Value) else combined_in_turns(step.x, offsets, step.value(2), how)
    offsets = offsets if isinstance(offsets, Value) else step.graph.constant(np.asarray(offsets))
    written = put(step.x, offsets, step.value(2), accumulate=how != "none")
    if how != "mean":
        return written
    counts = put(step.graph.as_value(1, offsets.dtype).expand(step.shape), offsets, 1, accumulate=True)
    return written / counts if written.is_float else NotImplemented


@exact_rule("OneHot")
def one_hot(step: Step) -> Value:
    step.item(1).assumed()
    axis, given = step.attrs["axis"] % len(step.shape), step.x.shape
    depth = step.shape[axis]
    indices = step.x.to(step.graph.dtype("int64")).reshape((*given[:axis], 1, *given[axis:]))
    indices = indices.compare("less", 0).where(indices + depth, indices)
    classes = step.graph.constant(np.arange(depth).reshape([depth] + [1] * len(given[axis:])))
    return indices.compare("equal", classes).where(step.value(2).narrow(0, 1, 1), step.value(2).narrow(0, 0, 1))


@exact_rule("NonZero")
def places_of_nonzeros(step: Step) -> list[None]:
    step.item(0).to(bool).assumed()
    return [None]


@exact_rule("Unique")
def distinct_entries(step: Step) -> list[Value | None]:
    """The trace holds only for these very entries."""
    entries = step.item(0).assumed()
    axis = step.attrs.get("axis")
    firsts = np.unique(entries, return_index=True, axis=axis)[1]
    offsets = (numbers_of(entries.shape) - 1).take(firsts if step.attrs["sorted"] else np.sort(firsts), axis)
    return [at_offsets(step.x, offsets.astype(int)), None, None, None]


@rule("Col2Im")
def fold(step: Step) -> Value:
    """Each entry is added where a convolution's window would read it."""
    image, block = (step.item(place).assumed().tolist() for place in (1, 2))
    numbers = Windows.of(step.attrs, image, block).numbers().T
    planes = math.prod(step.shape[:2])
    offsets = np.where(numbers > 0, numbers + np.arange(planes).reshape(-1, 1, 1) * math.prod(image), 0)
    # An entry in front takes what falls on the padding.
    zeros = step.graph.as_value(0, step.x.dtype).expand([1 + math.prod(step.shape)])
    return put(zeros, step.graph.constant(offsets), step.x, accumulate=True).narrow(0, 1, zeros.count - 1)
