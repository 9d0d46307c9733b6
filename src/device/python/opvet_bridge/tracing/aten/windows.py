"""What pools and resamplings share: each result reads a few entries of one channel, its taps.

A table of offsets has the axes [images, channels, results, taps], or broadcasts to them. It counts within a channel, and
the channel's size stands for a tap outside it."""

import math
from collections.abc import Sequence

import torch

from ...building.formulas import put, take
from ...building.values import Value, concatenate
from .indexing import counting


def shape_across(table: Sequence[int], axis: int, axes: int) -> list[int]:
    """For a table [results, taps] of one axis, so that those of all axes broadcast against each other."""
    return [size if own == axis else 1 for size in table for own in range(axes)]


def offsets_of_taps(places: Sequence[torch.Tensor], extent: Sequence[int]) -> torch.Tensor:
    """From a table [results, taps] of places for each axis, which may lie outside the extent."""
    offsets, is_inside = torch.tensor(0, device="cpu"), torch.tensor(True, device="cpu")
    for axis, (table, size) in enumerate(zip(places, extent, strict=True)):
        across = table.reshape(shape_across(table.shape, axis, len(extent)))
        offsets, is_inside = offsets * size + across, is_inside & (across >= 0) & (across < size)
    return offsets.where(is_inside, math.prod(extent)).flatten(len(extent)).flatten(0, -2)


def as_channels(x: Value, axes: int) -> Value:
    """As one image, whose channels are the last `axes` axes."""
    return x.reshape([1, math.prod(x.shape[:-axes]), math.prod(x.shape[-axes:])])


def in_all_channels(padded: Value, offsets: Value) -> Value:
    images, channels, size = padded.shape
    return padded.graph.constant(counting(images * channels).reshape(images, channels, 1, 1) * size) + offsets


def taps_of(x: Value, offsets: Value, outside: float) -> Value:
    """x is [images, channels, entries]."""
    padded = concatenate([x, x.graph.as_value(outside, x.dtype).expand([*x.shape[:2], 1])], 2)
    return take(padded, in_all_channels(padded, offsets))


def added_at_taps(terms: Value, offsets: Value, size: int) -> Value:
    """The adjoint of `taps_of`, for channels of this size."""
    zeros = terms.graph.as_value(0, terms.dtype).expand([*terms.shape[:2], size + 1])
    return put(zeros, in_all_channels(zeros, offsets), terms, accumulate=True).narrow(2, 0, size)
