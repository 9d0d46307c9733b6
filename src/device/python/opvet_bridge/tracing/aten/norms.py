"""Rules of the layer norm and the group norm, which also give the statistics that their backward ops take."""

import math
from typing import Any

from ...building.norms import as_rows, mean_and_scale, standardised
from ...building.values import Value
from ..rules import Call, rule
from .layers import asked_for, scaled_by_channel


def normalised(x: Value, width: int, eps: float, weight: Value | None = None, bias: Value | None = None) -> Value:
    """Each run of `width` entries."""
    vectors = [parameter and parameter.to(x.dtype).reshape([width]) for parameter in (weight, bias)]
    if eps < 0:  # the catalogue's op takes none
        mean, scale = mean_and_scale(x, width, eps)
        return scaled_by_channel((as_rows(x, width).widened() - mean) * scale, *vectors).reshape(x.shape)
    return standardised(x, width, eps, *vectors)


@rule("native_layer_norm")
def layer_norm(call: Call, x: Value, shape: list[int], weight: Value | None, bias: Value | None, eps: float) -> Any:
    x, width = x.widened() if weight and weight.dtype != x.dtype else x, math.prod(shape)
    out = normalised(x, width, eps, weight, bias)
    return (out, *mean_and_scale(x, width, eps)) if width else out


@rule("native_group_norm")
def group_norm(call: Call, x: Value, weight: Value | None, bias: Value | None, *sizes_and_eps: Any) -> Any:
    _, channels, size, groups, eps = sizes_and_eps
    width = channels // groups * size
    out = scaled_by_channel(normalised(x.widened(), width, eps), weight, bias)
    return (out, *mean_and_scale(x, width, eps)) if width else out


@rule("native_layer_norm_backward")
def layer_norm_backward(call: Call, d: Value, x: Value, shape: list[int], mean: Value, scale: Value, *rest: Any) -> Any:
    """Kernels do not centre x, which PyTorch's formula of this op does. So they lose more digits at a large mean."""
    weight, _, mask = rest
    width = math.prod(shape)
    d, x = as_rows(d.widened(), width), as_rows(x.widened(), width)
    mean, scale = (one.to(x.dtype).reshape([one.count, 1]) for one in (mean, scale))
    weighted = d * weight.reshape([width]) if weight else d
    common = weighted.reduce("mean", [1])
    slope = (common * mean - (weighted * x).reduce("mean", [1])) * scale * scale
    d_x = scale * (weighted + slope * x - (slope * mean + common))
    return asked_for(call, mask, d_x, (d * (x * scale - mean * scale)).reduce("sum", [0]), d.reduce("sum", [0]))
