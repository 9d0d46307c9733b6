"""Expansions of the pools."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .items import Item, joined
from .nodes import Node
from .rules import expansion
from .windows import Windows

if TYPE_CHECKING:
    from .interpreter import Interpreter


def planes_of(x: Item) -> Item:
    return x.reshape((*x.shape[:2], math.prod(x.shape[2:])))


def entries_in(windows: Windows, x: Item, filler: float) -> Item:
    """With the axes of the batch, the channels, the windows, and their entries."""
    return joined([x.like(np.full((*x.shape[:2], 1), filler)), planes_of(x)], 2).take(windows.numbers(), 2)


def norm_of(x: Item, p: float, axis: int) -> Item:
    """It drops the axis."""
    if p in (1, 2):
        return x.reduce(f"ReduceL{int(p)}", [axis])
    return x.apply("Abs").apply("Pow", p).reduce("ReduceSum", [axis]).apply("Pow", 1 / p)


@expansion("MaxPool")
def max_pool(interpreter: Interpreter, node: Node, x: Item) -> list[Item]:
    windows = Windows.of(node.attrs, x.shape[2:], node.attrs["kernel_shape"])
    shape, numbers = (*x.shape[:2], *windows.counts), windows.numbers()
    # The padding repeats an entry of its window, so it is never taken for the largest.
    numbers = np.where(numbers > 0, numbers, numbers.max(1, keepdims=True)) - 1
    entries = planes_of(x).take(numbers, 2)
    largest = entries.reduce("ReduceMax", [3]).reshape(shape)
    if not any(node.outputs[1:]):
        return [largest]
    if node.attrs["storage_order"]:
        numbers = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:], order="F").take(numbers)
    places = entries.apply("ArgMax", axis=3, keepdims=0) + np.arange(len(numbers)) * numbers.shape[1]
    starts = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], 1) * math.prod(x.shape[2:])
    return [largest, (interpreter.known(numbers.ravel()).take(places, 0) + starts).reshape(shape)]


@expansion("AveragePool", "LpPool")
def summing_pool(_interpreter: Interpreter, node: Node, x: Item) -> Item:
    windows = Windows.of(node.attrs, x.shape[2:], node.attrs["kernel_shape"])
    shape, entries = (*x.shape[:2], *windows.counts), entries_in(windows, x.widened(), 0)
    if node.op == "LpPool":
        return norm_of(entries, node.attrs["p"], 3).reshape(shape).to(x.dtype)
    sizes = windows.sizes(with_padding=bool(node.attrs.get("count_include_pad")))
    return (entries.reduce("ReduceSum", [3]).reshape(shape) / sizes).to(x.dtype)


@expansion("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(_interpreter: Interpreter, node: Node, x: Item) -> Item:
    if node.op == "GlobalLpPool":
        pooled = norm_of(planes_of(x).widened(), node.attrs["p"], 2).to(x.dtype)
    else:
        pooled = planes_of(x).reduce("ReduceMax" if node.op == "GlobalMaxPool" else "ReduceMean", [2])
    return pooled.reshape(x.shape[:2] + (1,) * len(x.shape[2:]))


@expansion("LRN")
def local_response_norm(_interpreter: Interpreter, node: Node, x: Item) -> Item:
    size, attrs = node.attrs["size"], node.attrs
    windows = Windows.of({"pads": [(size - 1) // 2, size // 2]}, x.shape[1:2], [size])
    lines = planes_of(x.widened()).permute([0, 2, 1])
    squares = entries_in(windows, lines * lines, 0).reduce("ReduceSum", [3])
    divisors = (squares * (attrs["alpha"] / size) + attrs["bias"]).apply("Pow", attrs["beta"])
    return (lines / divisors).permute([0, 2, 1]).reshape(x.shape).to(x.dtype)


@expansion("LpNormalization")
def unit_vectors(_interpreter: Interpreter, node: Node, x: Item) -> Item:
    """A vector of zeros stays."""
    axis, wide = node.attrs["axis"], x.widened()
    norms = norm_of(wide, node.attrs["p"], axis).with_integers("Unsqueeze", [axis])
    return (wide / norms.apply("Equal", 0).where(norms.like(1), norms)).to(x.dtype)
