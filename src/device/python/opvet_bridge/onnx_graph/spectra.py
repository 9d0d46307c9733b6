"""The Fourier transforms. ONNX holds a complex number as a last axis of two, as a trace does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..building.complex_numbers import fourier, fourier_to_reals, zero_padded
from ..building.values import Value
from .items import Item, with_absent
from .moves import assume_from
from .nodes import Node
from .rules import Step, expansion, rule

if TYPE_CHECKING:
    from .interpreter import Interpreter


@rule("DFT")
def transform(step: Step) -> Value:
    assume_from(step, 1)
    z = step.x.widened()
    z = zero_padded(z, len(z.shape) - 1, 2)
    axis = (step.item(2).array.item() if step.has(2) else step.attrs.get("axis", -2)) % len(z.shape)
    kept, is_inverse = step.shape[axis], bool(step.attrs["inverse"])
    if is_inverse and step.attrs["onesided"]:
        return fourier_to_reals(z, [axis], kept) / kept
    length = step.item(1).array.item() if step.has(1) else z.shape[axis]
    sums = fourier(zero_padded(z.narrow(axis, 0, min(length, z.shape[axis])), axis, length), [axis], is_inverse)
    return sums / length if is_inverse else sums.narrow(axis, 0, kept)


@expansion("STFT")
def short_time_transform(_interpreter: Interpreter, node: Node, signal: Item, step: Item, *others: Any) -> Item:
    window, given = with_absent(others, 2)
    length = given.assumed().item() if given else window.shape[0] if window else signal.shape[1]
    starts = np.arange(0, signal.shape[1] - length + 1, step.assumed().item())
    frames = signal.reshape([*signal.shape, 1][:3]).take(starts[:, None] + np.arange(length), 1)
    frames = frames * window.reshape([length, 1]) if window else frames
    return frames.apply("DFT", onesided=node.attrs["onesided"])
