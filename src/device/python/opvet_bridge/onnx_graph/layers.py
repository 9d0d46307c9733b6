"""Rules of products, convolutions and norms."""

from __future__ import annotations

import collections
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..building.formulas import exact_product, matmul, total
from ..building.linalg import transposed
from ..building.norms import mean_and_scale, standardised
from ..building.padding import padded
from ..building.products import as_matrices
from ..building.values import Value
from ..failure import Failure, Fault
from ..tensors import Shape, packed
from .items import Item
from .nodes import Node
from .rules import Step, expansion, rule
from .windows import Windows, has_negative_padding, transposed_widths

if TYPE_CHECKING:
    from .interpreter import Interpreter


def product(x: Value, y: Value) -> Value:
    """As NumPy's matmul, though a vector on the left leaves an axis of length 1."""
    x = x.reshape((1, *x.shape)) if len(x.shape) == 1 else x
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    x = x.expand(batch + x.shape[-2:])
    return matmul(x, y) if x.is_float else exact_product(x, y)


@rule("MatMul")
def matrix_product(step: Step) -> Value:
    return product(*step.values)


@rule("Gemm")
def biased_product(step: Step) -> Any:
    if not step.x.is_float:
        return NotImplemented
    x, y = (
        transposed(one) if step.attrs[f"trans{name}"] and len(one.shape) > 1 else one
        for one, name in ((step.x, "A"), (step.value(1), "B"))
    )
    sums, bias, alpha, beta = matmul(x, y), step.optional(2), step.attrs["alpha"], step.attrs["beta"]
    sums = sums if alpha == 1 else sums.widened() * alpha
    return sums if bias is None or beta == 0 else sums + (bias if beta == 1 else bias.widened() * beta)


def subscripts_of(equation: str, ranks: list[int]) -> tuple[list[list[str]], list[str]]:
    """The labels of each operand's axes, and of the result's. Those of an ellipsis count from its end."""

    def labels(term: str, count: int) -> list[str]:
        before, dots, after = term.partition("...")
        return [*before, *(str(place) for place in range(-count, 0) if dots), *after]

    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    counts = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    once = sorted(letter for letter, count in collections.Counter(left).items() if count == 1 and letter.isalpha())
    return list(map(labels, terms, counts)), labels(right if arrow else "..." + "".join(once), max(counts))


def over_distinct_labels(x: Value, labels: list[str], lengths: dict[str, int]) -> tuple[Value, list[str]]:
    """A label that repeats takes a diagonal, and an axis of length 1 is broadcast."""
    strides: dict[str, int] = collections.defaultdict(int)
    for label, size, stride in zip(labels, x.shape, packed(x.shape).strides):
        strides[label] += stride * (size != 1)
    shape = tuple(lengths[label] for label in strides)
    return x if shape == x.shape else x.strided(shape, list(strides.values())), list(strides)


@rule("Einsum")
def contraction(step: Step) -> Value:
    """It takes the operands from the left."""
    terms, wanted = subscripts_of(step.attrs["equation"], [len(x.shape) for x in step.values])
    axes = [pair for term, x in zip(terms, step.values) for pair in zip(term, x.shape)]
    lengths = dict(sorted(axes, key=lambda pair: pair[1] != 1))
    (x, labels), *others = (over_distinct_labels(x, term, lengths) for x, term in zip(step.values, terms))
    for place, (y, own) in enumerate(others):
        needed = {*wanted, *(label for _, later in others[place + 1 :] for label in later)}
        batch, summed = ([one for one in labels if one in own and (one in needed) == is_kept] for is_kept in (1, 0))
        left, right = (
            as_matrices(value, list(map(names.index, batch)), list(map(names.index, summed)), is_left)
            for value, names, is_left in ((x, labels, True), (y, own, False))
        )
        labels = batch + [one for one in labels + own if one not in batch + summed]
        x = product(left, right).reshape([lengths[label] for label in labels])
    kept = [label for label in labels if label in wanted]
    if kept != labels:
        x = total(x, [axis for axis, label in enumerate(labels) if label not in wanted])
    return x.reshape([lengths[label] for label in kept]).permute(list(map(kept.index, wanted)))


@rule("Det")
def determinant(step: Step) -> Value:
    x = step.x.widened()
    return step.graph.emit("det", [x], step.shape, x.dtype)


def by_channel(vector: Value, shape: Shape) -> Value:
    """So that it broadcasts along axis 1 of that shape."""
    return vector.reshape((vector.count, *[1] * len(shape[2:])))


@rule("Conv")
def convolution(step: Step) -> Value:
    """A sum of integers is exact, which only float64 can stand for."""
    x, weight = (
        value if value.is_float else value.to(step.graph.dtype("float64")) for value in map(step.value, (0, 1))
    )
    axes = Windows.of(step.attrs, x.shape[2:], weight.shape[2:]).axes
    is_even = all(axis.before == axis.after for axis in axes)
    x = x if is_even else padded(x, 0, [(0, 0, 0)] * 2 + [(axis.before, axis.after, 0) for axis in axes])
    sums = step.graph.emit(
        "prim.conv",
        [x, weight, step.optional(2)],
        step.shape,
        x.dtype,
        stride=tuple(axis.stride for axis in axes),
        padding=tuple(axis.before * is_even for axis in axes),
        dilation=tuple(axis.dilation for axis in axes),
        groups=step.attrs["group"],
    )
    return sums if step.x.is_float else sums.apply("prim.round")


@expansion("ConvTranspose")
def refuse_negative_padding(_interpreter: Interpreter, node: Node, _x: Item, weight: Item, *_bias: Any) -> Any:
    """ONNX's text, its shape inference and its reference each give another result there."""
    if has_negative_padding(node.attrs, weight.shape[2:]):
        raise Failure(
            Fault.UNSUPPORTED,
            f"{node} has no agreed result: its {node.attrs['auto_pad']} padding is negative, since its kernel is "
            "shorter than its stride; give it pads and output_padding",
        )
    return NotImplemented


@rule("ConvTranspose")
def transposed_convolution(step: Step) -> Value:
    """All that the windows reach, which the padding then cuts."""
    x, weight, attrs = step.x, step.value(1), step.attrs
    axes = Windows.of(attrs, x.shape[2:], weight.shape[2:]).axes
    whole = step.graph.emit(
        "prim.conv_transpose",
        [x, weight, None],
        (*step.shape[:2], *(axis.reach for axis in axes)),
        x.dtype,
        stride=tuple(axis.stride for axis in axes),
        dilation=tuple(axis.dilation for axis in axes),
        groups=attrs["group"],
    )
    out = padded(whole, 0, transposed_widths(attrs, axes))
    return out + by_channel(step.value(2), step.shape) if step.has(2) else out


@rule("LayerNormalization")
def layer_norm(step: Step) -> list[Value]:
    """Its body takes the variance as a difference of two means, which would excuse a kernel that loses digits so."""
    x, eps, width = step.x.widened(), step.attrs["epsilon"], math.prod(step.shape[step.axis :])
    out = standardised(x, width, eps).to(step.dtype) * step.value(1)
    out = out + step.value(2) if step.has(2) else out
    if len(step.results) == 1:
        return [out]
    return [out, *mean_and_scale(x, width, eps)]


@expansion("GroupNormalization")
def group_norm(_interpreter: Interpreter, node: Node, x: Item, scale: Item, bias: Item) -> Item:
    """Its body has that variance too. The scale and the bias are for each channel, or before opset 21 for each group."""
    groups, parts = node.attrs["num_groups"], scale.shape[0]
    rows = x.reshape([x.shape[0], groups, math.prod(x.shape[1:]) // groups])
    rows = rows.apply("LayerNormalization", [1], epsilon=node.attrs["epsilon"])
    rows = rows.reshape([x.shape[0], parts, math.prod(x.shape[1:]) // parts])
    return (rows * scale.reshape([parts, 1]) + bias.reshape([parts, 1])).reshape(x.shape)


def folded_norm(x: Value, mean: Value, variance: Value, scale: Value, bias: Value, eps: float) -> Value:
    """Kernels fold the statistics into one factor and one offset for each channel."""
    factor = scale.to(x.dtype) / (variance.to(x.dtype) + eps).apply("sqrt")
    return x * factor + (bias.to(x.dtype) - factor * mean)


@rule("InstanceNormalization")
def instance_norm(step: Step) -> Value:
    x, axes = step.x.widened(), range(2, len(step.shape))
    scale, bias = (by_channel(value, x.shape) for value in step.values[1:])
    mean, variance = x.reduce("mean", axes), x.reduce("prim.var", axes, correction=0.0)
    return folded_norm(x, mean, variance, scale, bias, step.attrs["epsilon"])


@expansion("BatchNormalization")
def batch_norm_of_old_opsets(_interpreter: Interpreter, node: Node, x: Item, *parameters: Item) -> Any:
    """For those, onnx.reference mixes the batch's statistics into the running ones, as in training."""
    if node.version >= 14:
        return NotImplemented
    if any(node.outputs[1:]) or not node.attrs.get("spatial", True):
        raise Failure(Fault.UNSUPPORTED, f"{node} trains, or is not spatial, which opvet knows only from opset 14 on")
    return x.apply(node.op, *parameters, epsilon=node.attrs["epsilon"])


@rule("BatchNormalization")
def batch_norm(step: Step) -> Any:
    x, eps = step.x.widened(), step.attrs["epsilon"]
    scale, bias, *running = (by_channel(value, x.shape) for value in step.values[1:])
    if not step.attrs.get("training_mode"):
        return folded_norm(x, running[0], running[1], scale, bias, eps) if len(step.results) == 1 else NotImplemented
    axes, momentum = [0, *range(2, len(x.shape))], step.attrs["momentum"]
    batch = [x.reduce("mean", axes), x.reduce("prim.var", axes, correction=0.0)]
    updated = [
        (new * (1 - momentum) + old.widened() * momentum).apply("prim.detach") for old, new in zip(running, batch)
    ]
    return [folded_norm(x, batch[0], batch[1], scale, bias, eps), *updated]
