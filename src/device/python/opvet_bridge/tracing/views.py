"""Views of a storage, and the writes to them that have not yet become nodes."""

import bisect
import math
from typing import NamedTuple

import numpy as np
import torch

from ..building.formulas import take
from ..building.values import Value, concatenate
from ..tensors import Shape, packed

# Up to so many writes get a node each, which is as large as the storage. More share a table of offsets.
MOST_SEPARATE_WRITES = 4


class View(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int
    dtype: torch.dtype

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "View":
        return cls(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()), tensor.dtype)

    @property
    def axes_in_memory(self) -> list[int]:
        return sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])

    def is_packed_along(self, axes: list[int]) -> bool:
        strides = packed(tuple(self.shape[axis] for axis in axes)).strides
        return self.offset == 0 and all(
            self.shape[axis] == 1 or self.strides[axis] == stride for axis, stride in zip(axes, strides)
        )


class Patches:
    """Writes to parts of a storage. They wait for a read that spans several, so that a loop which fills a tensor slice by
    slice costs no more than its slices."""

    def __init__(self, before: Value) -> None:
        self.before = before  # flat
        self.unwritten: dict[View, Value] = {}
        self.writes: list[tuple[View, Value]] = []
        # The written entries are numbered from 1 on, write after write. An entry of the storage has the number of its
        # last, or 0.
        self.firsts = [1]
        self.numbers = np.zeros(before.count, np.int64)

    def numbers_in(self, view: View) -> np.ndarray:
        strides = [stride * self.numbers.itemsize for stride in view.strides]
        return np.ndarray(view.shape, self.numbers.dtype, self.numbers, view.offset * self.numbers.itemsize, strides)

    def add(self, view: View, value: Value) -> None:
        first = self.firsts[-1]
        self.numbers_in(view)[...] = np.arange(first, first + value.count).reshape(view.shape)
        self.writes.append((view, value))
        self.firsts.append(first + value.count)

    def read(self, view: View) -> Value | None:
        """None unless all its entries come from one write, or from none."""
        if math.prod(view.shape) == 0:
            return None
        numbers = self.numbers_in(view)
        lowest, highest = (bisect.bisect(self.firsts, number) for number in (numbers.min(), numbers.max()))
        if lowest != highest:
            return None
        if highest == 0:
            if view not in self.unwritten:
                self.unwritten[view] = self.before.strided(view.shape, view.strides, view.offset)
            return self.unwritten[view]
        value, offsets = self.writes[highest - 1][1], numbers - self.firsts[highest - 1]
        if offsets.size == value.count and np.array_equal(offsets.ravel(), np.arange(value.count)):
            return value.reshape(view.shape)
        return take(value, value.graph.constant(np.asarray(offsets)))

    def joined(self) -> Value:
        """The whole storage, flat."""
        whole, graph = self.before, self.before.graph
        if len(self.writes) > MOST_SEPARATE_WRITES:
            offsets = np.where(self.numbers > 0, self.numbers - 1 + whole.count, np.arange(whole.count))
            parts = [whole, *(value.reshape([value.count]) for _, value in self.writes)]
            return take(concatenate(parts, 0), graph.constant(offsets))
        for view, value in self.writes:
            placement = {"strides": view.strides, "offset": view.offset}
            whole = graph.emit("prim.put_strided", [whole, value], whole.shape, whole.dtype, **placement)
        return whole
