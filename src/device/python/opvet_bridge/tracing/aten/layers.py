"""Rules of products, convolutions, pools, norms, attention and linear algebra."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ...building.formulas import exact_product, matmul
from ...building.values import Value, concatenate
from ..rules import Call, named, rule


@rule("mm", "bmm", "mv", "dot", "_int_mm")
def product(call: Call, x: Value, y: Value, out_dtype: Any = None) -> Value:
    if call.dtype.is_floating_point:
        return matmul(x.to(call.dtype), y.to(call.dtype))
    return exact_product(x, y)


@rule("addmm", "baddbmm", "addmv")
def biased_product(
    call: Call, bias: Value, x: Value, y: Value, out_dtype: Any = None, beta: float = 1, alpha: float = 1
) -> Value:
    sums = product(call, x, y)
    sums = sums if alpha == 1 else sums.widened() * alpha
    if beta == 0:
        return sums
    return sums + (bias if beta == 1 else bias.widened() * beta)


def by_axis(sizes: int | Sequence[int], axes: int) -> tuple[int, ...]:
    sizes = [sizes] if isinstance(sizes, int) else sizes
    return tuple(sizes) * (axes // len(sizes))


def convolved(call: Call, x: Value, given: dict[str, Any]) -> Value:
    """From the arguments of any of PyTorch's convolutions, by name."""
    weight, bias = given["weight"], given.get("bias")
    is_transposed = given.get("transposed", "output_padding" in given)
    groups = given.get("groups", 1 if is_transposed else x.shape[1] // weight.shape[1])
    steps = ("stride", "padding", "dilation", *["output_padding"] * is_transposed)
    attrs = {name: by_axis(given.get(name, 1), len(x.shape) - 2) for name in steps}
    op = "prim.conv_transpose" if is_transposed else "prim.conv"
    return call.graph.emit(op, [x, weight, bias], call.shape, x.dtype, groups=groups, **attrs)


@rule("convolution", "_convolution", "mkldnn_convolution")
def convolution(call: Call, x: Value, *arguments: Any, **options: Any) -> Value:
    return convolved(call, x, named(call.op, (x, *arguments), options))


def pooled(call: Call, op: str, x: Value, sizes: dict[str, Any], **attrs: Any) -> Value:
    """Over as many axes as the op's name says. The others may lack a batch."""
    axes = 3 if "3d" in call.name else 2
    attrs |= {name: by_axis(given, axes) for name, given in sizes.items() if given != []}
    channels = (1, math.prod(x.shape[:-axes]))
    return call.graph.emit(op, [x.reshape(channels + x.shape[-axes:])], channels + call.shape[-axes:], x.dtype, **attrs)


@rule("max_pool2d_with_indices", "max_pool3d_with_indices")
def max_pool(
    call: Call, x: Value, kernel: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> tuple[Value, None]:
    sizes = {"kernel": kernel, "stride": stride or kernel, "padding": padding, "dilation": dilation}
    return pooled(call, "prim.max_pool", x, sizes, ceil_mode=ceil_mode), None


@rule("avg_pool2d", "avg_pool3d")
def avg_pool(
    call: Call,
    x: Value,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> Any:
    if divisor is not None:
        return NotImplemented
    sizes = {"kernel": kernel, "stride": stride or kernel, "padding": padding}
    return pooled(call, "prim.avg_pool", x, sizes, ceil_mode=ceil_mode, count_padding=count_padding)


@rule("_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_pool(call: Call, x: Value, sizes: list[int]) -> Any:
    op = "max" if "max" in call.name else "mean"
    x = x.widened()
    for axis, size in enumerate(sizes, len(x.shape) - len(sizes)):
        edges = [(i * x.shape[axis] // size, -(-(i + 1) * x.shape[axis] // size)) for i in range(size)]
        x = concatenate([x.narrow(axis, start, end - start).reduce(op, [axis]) for start, end in edges], axis)
    return (x, None) if op == "max" else x


def normalised(x: Value, width: int, eps: float, *parameters: Value | None) -> Value:
    """Each run of `width` entries."""
    rows = x.reshape([x.count // max(width, 1), width])
    vectors = [parameter and parameter.to(x.dtype).reshape([width]) for parameter in parameters]
    return x.graph.emit("layer_norm", [rows, *vectors], rows.shape, x.dtype, eps=float(eps)).reshape(x.shape)


def by_channel(x: Value, vector: Value) -> Value:
    return vector.to(x.dtype).reshape(vector.shape + (1,) * (len(x.shape) - 2))


def scaled_by_channel(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x * by_channel(x, weight) if weight else x
    return x + by_channel(x, bias) if bias else x


@rule("native_layer_norm")
def layer_norm(call: Call, x: Value, shape: list[int], weight: Value | None, bias: Value | None, eps: float) -> Any:
    x = x.widened() if weight and weight.dtype != x.dtype else x
    return normalised(x, math.prod(shape), eps, weight, bias), None, None


@rule("native_group_norm")
def group_norm(call: Call, x: Value, weight: Value | None, bias: Value | None, *sizes_and_eps: Any) -> Any:
    _, channels, size, groups, eps = sizes_and_eps
    return scaled_by_channel(normalised(x.widened(), channels // groups * size, eps), weight, bias), None, None


def transposed(x: Value) -> Value:
    rank = len(x.shape)
    return x.permute([*range(rank - 2), rank - 1, rank - 2])


@rule("linalg_solve_triangular")
def solve_triangular(
    call: Call, a: Value, b: Value, upper: bool, left: bool = True, unitriangular: bool = False
) -> Value:
    if unitriangular:
        a = call.graph.constant(torch.eye(a.shape[-1], dtype=torch.bool, device="cpu")).where(call.selected(1), a)
    if left:
        return call.graph.emit("triangular_solve", [a, b], call.shape, b.dtype, upper=upper)
    shape = (*call.shape[:-2], call.shape[-1], call.shape[-2])
    return transposed(
        call.graph.emit("triangular_solve", [transposed(a), transposed(b)], shape, b.dtype, upper=not upper)
    )
