"""In place of those kernels of onnx.reference that are inaccurate or fail on groups. Each has its op's name."""

import math
from typing import Any

import numpy as np
from onnx.reference.op_run import OpRun

from ..building.padding import padded_numbers
from .windows import Windows, transposed_widths


class Erf(OpRun):
    def _run(self, x: np.ndarray) -> tuple[np.ndarray]:
        return (np.vectorize(math.erf, [np.float64])(x).astype(x.dtype),)


class Gelu(OpRun):
    def _run(self, x: np.ndarray, approximate: str) -> tuple[np.ndarray]:
        if approximate == "tanh":
            return (x / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),)
        return (x / 2 * np.vectorize(math.erfc, [np.float64])(-x / math.sqrt(2)),)


class ConvTranspose(OpRun):
    def _run(self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None = None, **attrs: Any) -> tuple[Any]:
        attrs = {name: value for name, value in attrs.items() if value is not None}
        axes, groups = Windows.of(attrs, x.shape[2:], weight.shape[2:]).axes, attrs["group"]
        columns = x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))
        whole = np.zeros((len(x), groups * weight.shape[1], *(axis.reach for axis in axes)), x.dtype)
        for tap in np.ndindex(weight.shape[2:]):
            matrices = weight[(..., *tap)].reshape(groups, -1, weight.shape[1]).swapaxes(1, 2)
            places: Any = [
                slice(place * axis.dilation, place * axis.dilation + (axis.length - 1) * axis.stride + 1, axis.stride)
                for place, axis in zip(tap, axes)
            ]
            whole[(..., *places)] += (matrices @ columns).reshape(whole.shape[:2] + x.shape[2:])
        out = np.insert(whole.ravel(), 0, 0)[padded_numbers(whole.shape, transposed_widths(attrs, axes))]
        return (out if bias is None else out + bias.reshape(-1, *[1] * len(axes)),)


OWN_KERNELS: list[type[OpRun]] = [Erf, Gelu, ConvTranspose]
