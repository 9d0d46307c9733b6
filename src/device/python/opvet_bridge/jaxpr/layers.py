"""Rules of products, convolutions and pools."""

import math
from typing import Any

import numpy as np

from ..building.formulas import exact_product, extreme, matmul, total
from ..building.padding import padded
from ..building.products import as_matrices
from ..building.values import Value, is_integral
from ..tensors import packed
from .rules import Step, rule


@rule("dot_general")
def product(step: Step) -> Value:
    summed, batch = step.parameters["dimension_numbers"]
    x, y = (
        as_matrices(value, tuple(batch[side]), tuple(summed[side]), side == 0) for side, value in enumerate(step.values)
    )
    if is_integral(step.dtype):
        return exact_product(x, y)
    widest = max(step.dtype, x.dtype, y.dtype, key=lambda dtype: dtype.itemsize)
    return matmul(x.to(widest), y.to(widest))


@rule("conv_general_dilated")
def convolution(step: Step) -> Any:
    parameters = step.parameters
    axes, (x, weight) = parameters["dimension_numbers"], step.values
    if is_integral(step.dtype) or parameters["batch_group_count"] != 1:
        return NotImplemented
    edges = [(*ends, gap - 1) for ends, gap in zip(parameters["padding"], parameters["lhs_dilation"])]
    is_plain = all(before == after >= 0 and gap == 0 for before, after, gap in edges)
    x = x.to(step.dtype).permute(axes.lhs_spec)
    x = x if is_plain else padded(x, 0, [(0, 0, 0)] * 2 + edges)
    out = step.graph.emit(
        "prim.conv",
        [x, weight.to(step.dtype).permute(axes.rhs_spec), None],
        tuple(step.shape[axis] for axis in axes.out_spec),
        step.dtype,
        stride=tuple(map(int, parameters["window_strides"])),
        padding=tuple(int(before) * is_plain for before, _, _ in edges),
        dilation=tuple(map(int, parameters["rhs_dilation"])),
        groups=parameters["feature_group_count"],
    )
    return out.permute(np.argsort(axes.out_spec).tolist())


@rule("reduce_window_sum", "reduce_window_max", "reduce_window_min")
def pool(step: Step) -> Any:
    if not step.x.is_float:
        return NotImplemented
    parameters, how = step.parameters, step.name.removeprefix("reduce_window_")
    edges = [(*ends, gap - 1) for ends, gap in zip(parameters["padding"], parameters["base_dilation"])]
    x = padded(step.x, {"sum": 0, "max": -math.inf, "min": math.inf}[how], edges)
    steps = (*parameters["window_strides"], *parameters["window_dilation"])
    strides = [int(one) * stride for one, stride in zip(steps, 2 * packed(x.shape).strides)]
    windows = x.strided((*step.shape, *map(int, parameters["window_dimensions"])), strides)
    windows = windows.reshape((*step.shape, math.prod(windows.shape[len(step.shape) :])))
    last = [len(step.shape)]
    return total(windows, last) if how == "sum" else extreme(windows, last, largest=how == "max")
