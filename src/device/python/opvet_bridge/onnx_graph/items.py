"""What a name of a model holds while it runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..building.values import Value, is_float
from ..tensors import Shape
from .nodes import code_of_dtype

if TYPE_CHECKING:
    from .interpreter import Interpreter


@dataclass(eq=False)
class Item:
    """A tensor. Its methods run ONNX's ops, so a formula that is written in them both runs and is traced."""

    interpreter: Interpreter
    array: np.ndarray
    is_known: bool = False  # its entries are exact, and depend on no float input
    is_fixed: bool = False  # they depend on no float input, though they may be rounded
    finer: np.ndarray | None = None  # of a constant, before it was rounded to its dtype
    traced: Value | None = None

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def assumed(self) -> np.ndarray:
        """Its entries. A trace holds only while it has them."""
        self.interpreter.assume(self)
        return self.array

    def like(self, entries: Any) -> Item:
        """A constant of this dtype."""
        return entries if isinstance(entries, Item) else self.interpreter.constant(entries, self.dtype)

    def apply(self, op: str, *others: Any, **attrs: Any) -> Item:
        """Numbers take this item's dtype."""
        return self.interpreter.call(op, [self, *(one if one is None else self.like(one) for one in others)], **attrs)

    def with_integers(self, op: str, *lists: Any, **attrs: Any) -> Item:
        int64 = np.dtype(np.int64)
        items = [one if isinstance(one, Item) else self.interpreter.constant(one, int64) for one in lists]
        return self.apply(op, *items, **attrs)

    def __add__(self, other: Any) -> Item:
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> Item:
        return self.apply("Sub", other)

    def __rsub__(self, other: float) -> Item:
        return self.like(other) - self

    def __mul__(self, other: Any) -> Item:
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> Item:
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> Item:
        return self.apply("MatMul", other)

    def where(self, x: Item, y: Any) -> Item:
        return self.apply("Where", x, x.like(y))

    def to(self, dtype: Any) -> Item:
        return self if self.dtype == dtype else self.apply("Cast", to=code_of_dtype(np.dtype(dtype)))

    def widened(self) -> Item:
        return self.to(np.float32) if is_float(self.dtype) and self.dtype.itemsize == 2 else self

    def reshape(self, shape: Sequence[int]) -> Item:
        return self if tuple(shape) == self.shape else self.with_integers("Reshape", shape, allowzero=1)

    def permute(self, axes: Sequence[int]) -> Item:
        return self.apply("Transpose", perm=tuple(axes))

    def narrow(self, axis: int, start: int, length: int) -> Item:
        return self.with_integers("Slice", [start], [start + length], [axis])

    def take(self, places: Any, axis: int) -> Item:
        return self.with_integers("Gather", places, axis=axis)

    def reduce(self, op: str, axes: Sequence[int]) -> Item:
        return self.with_integers(op, axes, keepdims=0)


def with_absent(inputs: Sequence[Any], count: int) -> list[Any]:
    """A node may leave out its last optional inputs."""
    return [*inputs, *[None] * (count - len(inputs))]


def joined(items: Sequence[Item], axis: int) -> Item:
    return items[0].apply("Concat", *items[1:], axis=axis)


def stacked(items: Sequence[Item], axis: int) -> Item:
    return joined([item.with_integers("Unsqueeze", [axis]) for item in items], axis)
