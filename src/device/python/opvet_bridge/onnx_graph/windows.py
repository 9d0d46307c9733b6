"""Where the windows of a convolution or a pool lie, by the attributes that those ops share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..building.padding import Widths, padded_numbers


def split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    """Into that before and that after."""
    return (total // 2, total - total // 2) if auto_pad == "SAME_UPPER" else (total - total // 2, total // 2)


@dataclass
class Axis:
    overhangs: bool  # the last window may reach past the padding
    length: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def reach(self) -> int:
        """The length that a transposed convolution writes to."""
        return (self.length - 1) * self.stride + self.span

    def places(self) -> np.ndarray:
        """In the padded axis, with a row for each window. No window starts in the padding at the end."""
        room = self.before + self.length + self.after - self.span
        count = (-(-room // self.stride) if self.overhangs else room // self.stride) + 1
        count -= self.overhangs and (count - 1) * self.stride >= self.before + self.length
        if count < 1:
            raise ValueError(f"a window of {self.span} does not fit into an axis of {self.length}")
        return np.arange(count)[:, None] * self.stride + np.arange(self.kernel) * self.dilation


@dataclass
class Windows:
    axes: list[Axis]

    @classmethod
    def of(cls, attrs: dict[str, Any], lengths: Sequence[int], kernel: Sequence[int]) -> "Windows":
        rank, auto_pad = len(lengths), attrs.get("auto_pad", "NOTSET")
        strides, dilations = (attrs.get(name) or [1] * rank for name in ("strides", "dilations"))
        pads = attrs.get("pads") or [0] * 2 * rank
        overhangs = bool(attrs.get("ceil_mode")) and auto_pad == "NOTSET"
        sizes = zip(lengths, kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)
        axes = [Axis(overhangs, *own) for own in sizes]
        for axis in axes if auto_pad.startswith("SAME") else ():
            total = (-(-axis.length // axis.stride) - 1) * axis.stride + axis.span - axis.length
            axis.before, axis.after = split_padding(max(total, 0), auto_pad)
        return cls(axes)

    @property
    def counts(self) -> list[int]:
        return [len(axis.places()) for axis in self.axes]

    def numbers(self) -> np.ndarray:
        """A row for each window, with the numbers of its entries from 1 on, and 0 outside."""
        widths = [(axis.before, axis.after + axis.stride, 0) for axis in self.axes]
        numbers = padded_numbers(tuple(axis.length for axis in self.axes), widths)
        for place, axis in enumerate(self.axes):
            numbers = numbers.take(axis.places(), 2 * place)
        order = [*range(0, numbers.ndim, 2), *range(1, numbers.ndim, 2)]
        return numbers.transpose(order).reshape(math.prod(self.counts), -1)

    def sizes(self, with_padding: bool) -> np.ndarray:
        """How many entries each window has."""
        sizes = np.ones((), int)
        for axis in self.axes:
            first, end = axis.before, axis.before + axis.length
            first, end = (0, end + axis.after) if with_padding else (first, end)
            sizes = np.multiply.outer(sizes, ((axis.places() >= first) & (axis.places() < end)).sum(1))
        return sizes


def has_negative_padding(attrs: dict[str, Any], kernel: Sequence[int]) -> bool:
    """Whether SAME asks more entries of a transposed convolution than its windows reach."""
    if not attrs["auto_pad"].startswith("SAME") or attrs.get("output_shape"):
        return False
    axes = Windows.of(attrs, [1] * len(kernel), kernel).axes
    extras = attrs.get("output_padding") or [0] * len(axes)
    return any(axis.span + extra < axis.stride for axis, extra in zip(axes, extras))


def transposed_widths(attrs: dict[str, Any], axes: list[Axis]) -> Widths:
    """How all that a transposed convolution reaches is cut or padded to its result, which has two more axes."""
    widths, is_same = [(0, 0, 0)] * 2, attrs["auto_pad"].startswith("SAME")
    wanted = attrs.get("output_shape") or [axis.length * axis.stride if is_same else None for axis in axes]
    for axis, extra, length in zip(axes, attrs.get("output_padding") or [0] * len(axes), wanted[-len(axes) :]):
        if length is None:
            widths.append((-axis.before, extra - axis.after, 0))
        else:
            before = split_padding(max(axis.reach + extra - length, 0), attrs["auto_pad"])[0]
            widths.append((-before, length + before - axis.reach, 0))
    return widths
