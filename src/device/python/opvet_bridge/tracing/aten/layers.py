"""Rules of products and convolutions, and what the rules of other layers share."""

from collections.abc import Sequence
from typing import Any

import torch

from ...building.formulas import exact_product, matmul
from ...building.linalg import transposed
from ...building.values import Value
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


@rule("addbmm")
def sum_of_products(call: Call, bias: Value, x: Value, y: Value, **factors: float) -> Value:
    depth = x.shape[0] * x.shape[2]
    x, y = x.permute([1, 0, 2]).reshape([x.shape[1], depth]), y.reshape([depth, y.shape[2]])
    return biased_product(call, bias, x, y, **factors)


@rule("_trilinear")
def trilinear(call: Call, x: Value, y: Value, z: Value, *lists: Any) -> Value:
    """Each factor gets new axes, and their product is summed over some."""
    rank = len(x.shape) + len(lists[0])

    def across(factor: Value, new_axes: list[int]) -> Value:
        sizes, is_new = iter(factor.shape), {axis % rank for axis in new_axes}
        return factor.reshape([1 if axis in is_new else next(sizes) for axis in range(rank)])

    x, y, z = map(across, (x, y, z), lists)
    return (x * y * z).reduce("sum", sorted(axis % rank for axis in lists[3]))


def asked_for(call: Call, mask: Sequence[bool], *gradients: Value) -> tuple[Value, ...]:
    """A backward op leaves out the results that its mask does not ask for, or gives them all."""
    gives_all = len(call.real_results) == len(gradients)
    return tuple(gradient for gradient, is_wanted in zip(gradients, mask) if is_wanted or gives_all)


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


def convolution_within(x: Value, weight: Value, extent: Sequence[int], **attrs: Any) -> Value:
    """Its first places, so many on each axis."""
    axes = zip(x.shape[2:], weight.shape[2:], attrs["stride"], attrs["padding"], attrs["dilation"])
    places = [(size + 2 * padding - (taps - 1) * gap - 1) // stride + 1 for size, taps, stride, padding, gap in axes]
    out = x.graph.emit("prim.conv", [x, weight, None], (x.shape[0], weight.shape[0], *places), x.dtype, **attrs)
    for axis, size in enumerate(extent, 2):
        out = out if out.shape[axis] == size else out.narrow(axis, 0, size)
    return out


def with_first_axes_swapped(x: Value) -> Value:
    return x.permute([1, 0, *range(2, len(x.shape))])


def gradient_of_filters(image: Value, d: Value, window: Sequence[int], attrs: dict[str, Any]) -> Value:
    """A convolution too: the cotangent is its filter, and the images of the batch are its channels."""
    (batch, channels, *extent), groups = image.shape, attrs["groups"]
    by_group = image.reshape([batch, groups, channels // groups, *extent]).permute(
        [2, 1, 0, *range(3, 3 + len(extent))]
    )
    swapped = attrs | {"stride": attrs["dilation"], "dilation": attrs["stride"]}
    images = by_group.reshape([channels // groups, groups * batch, *extent])
    return with_first_axes_swapped(convolution_within(images, with_first_axes_swapped(d), window, **swapped))


@rule("convolution_backward")
def convolution_backward(call: Call, d: Value, x: Value, weight: Value, *arguments: Any) -> tuple[Value, ...]:
    given, window = named(call.op, (d, x, weight, *arguments), {}), weight.shape[2:]
    attrs = {name: by_axis(given[name], len(window)) for name in ("stride", "padding", "dilation")}
    attrs["groups"] = given["groups"]
    if given["transposed"]:
        d_x = convolution_within(d, weight, x.shape[2:], **attrs)
        d_weight = gradient_of_filters(d, x, window, attrs)
    else:
        axes = zip(x.shape[2:], window, attrs["stride"], attrs["padding"], attrs["dilation"])
        unread = tuple(
            (size + 2 * padding - (taps - 1) * gap - 1) % stride for size, taps, stride, padding, gap in axes
        )
        d_x = call.graph.emit(
            "prim.conv_transpose", [d, weight, None], x.shape, x.dtype, output_padding=unread, **attrs
        )
        d_weight = gradient_of_filters(x, d, window, attrs)
    return asked_for(call, given["output_mask"], d_x, d_weight, d.reduce("sum", [0, *range(2, len(d.shape))]))


def by_channel(x: Value, vector: Value) -> Value:
    return vector.to(x.dtype).reshape(vector.shape + (1,) * (len(x.shape) - 2))


def scaled_by_channel(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x * by_channel(x, weight) if weight else x
    return x + by_channel(x, bias) if bias else x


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
