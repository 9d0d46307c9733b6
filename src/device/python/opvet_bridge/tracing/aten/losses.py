"""Rules of the losses, and the backward ops of losses and activations, for which PyTorch has no usable formula."""

import math
from typing import Any

import torch

from ...building.formulas import put, take
from ...building.values import Value
from ..rules import Call, named, rule
from .indexing import counting, offsets_along

# The numbers of a loss's reductions.
NONE, MEAN = 0, 1


def log_of_sum(terms: Value, axis: int) -> Value:
    """ln Σ eˣ. Where all terms are −∞, their gradient is 0."""
    is_empty = terms.reduce("max", [axis]).compare("equal", -math.inf)
    sums = is_empty.where(terms.graph.as_value(0, terms.dtype), terms).reduce("logsumexp", [axis])
    return is_empty.where(terms.graph.as_value(-math.inf, terms.dtype), sums)


def labels_with_blanks(targets: torch.Tensor, lengths: list[int], blank: int) -> torch.Tensor:
    """A row for each sequence, with a blank on both sides of each label."""
    rows = targets[: sum(lengths)].split(lengths) if targets.dim() == 1 else targets
    labels = torch.full((len(lengths), 2 * max(lengths) + 1), blank, device="cpu")
    for row, own, length in zip(labels, rows, lengths):
        row[1 : 2 * length : 2] = own[:length]
    return labels


@rule("_ctc_loss")
def ctc_loss(call: Call, log_probs: Value, *arguments: Any, **options: Any) -> tuple[Value, None]:
    given = named(call.op, call.real_arguments, call.real_options)
    for tensor in filter(torch.is_tensor, call.real_arguments[1:]):
        call.assume(tensor)
    frames, lengths = (torch.as_tensor(given[f"{name}_lengths"], device="cpu") for name in ("input", "target"))
    labels = labels_with_blanks(given["targets"].cpu(), lengths.tolist(), given["blank"])
    constant, (batch, states), x = call.graph.constant, labels.shape, log_probs.widened()
    is_running = counting(x.shape[0])[:, None, None] < frames[:, None]
    emissions = take(x, offsets_along(x, 2, constant(labels.expand(x.shape[0], batch, states))))

    # A path stays in its state, takes the next, or skips a blank between two different labels.
    sources = (counting(states)[:, None] - counting(3)).repeat(batch, 1, 1)
    sources[:, 2:, 2][labels[:, 2:] == labels[:, :-2]] = -1
    ends = 2 * lengths[:, None, None] - counting(2)

    def joined(paths: Value, places: torch.Tensor) -> Value:
        offsets = constant(places.clamp(min=0) + counting(batch)[:, None, None] * states)
        terms = constant(places >= 0).where(take(paths, offsets), -math.inf)
        return log_of_sum(terms, 2).reshape(places.shape[:2])

    paths = constant((counting(states) == 0).double().log().expand(batch, states), x.dtype)
    for frame in range(int(frames.max())):
        longer = joined(paths, sources) + emissions.narrow(0, frame, 1).reshape(paths.shape)
        paths = constant(is_running[frame]).where(longer, paths)
    # PyTorch adds each probability to its gradient, which the log_softmax before it takes away again.
    probabilities = constant(is_running).where(x, -math.inf).apply("exp")
    nothing = (probabilities - probabilities.apply("prim.detach")).reduce("sum", [0, 2]).reshape([batch, 1])
    return nothing - joined(paths, ends), None


def divisor_of(rows: int, classes: int, reduction: int) -> int:
    return classes * (rows if reduction == MEAN else 1)


def as_rows_of_classes(x: Value) -> Value:
    return x.widened().reshape((1, 1, *x.shape)[-2:])


@rule("multi_margin_loss_backward")
def multi_margin_backward(call: Call, d: Value, x: Value, target: Value, *arguments: Any) -> Value:
    given = named(call.op, (d, x, target, *arguments), {})
    x = as_rows_of_classes(x)
    target = target.reshape([x.shape[0], 1])
    offsets = offsets_along(x, 1, target)
    gaps = -take(x, offsets) + given["margin"] + x
    slopes = gaps * 2 if given["p"] == 2 else call.graph.as_value(1, x.dtype)
    slopes = put(gaps.compare("greater", 0).where(slopes, 0), offsets, 0)
    slopes = slopes * take(given["weight"], target) if given["weight"] else slopes
    terms = slopes * d.reshape([d.count, 1]) / divisor_of(x.shape[0], x.shape[1], given["reduction"])
    return put(terms, offsets, -terms.reduce("sum", [1]))


class Labels:
    """Of a multilabel margin loss. Those of a row end at its first negative one."""

    def __init__(self, x: Value, target: Value) -> None:
        self.x = as_rows_of_classes(x)
        rows, classes = self.x.shape
        target = target.reshape(self.x.shape)
        is_label = target.compare("less", 0).apply("prim.int_cumsum", dtype=torch.int64, axis=1).compare("equal", 0)
        self.offsets = offsets_along(self.x, 1, target)
        uses = put(x.graph.as_value(0, torch.int64).expand(self.x.shape), self.offsets, is_label, accumulate=True)
        self.is_target = uses.compare("greater", 0)
        # These two have the axes [rows, labels, classes].
        is_rival = uses.reshape([rows, 1, classes]).compare("equal", 0)
        self.is_pair = is_label.reshape([rows, classes, 1]).where(is_rival, False)
        self.gaps = (-take(self.x, self.offsets) + 1).reshape([rows, classes, 1]) + self.x.reshape([rows, 1, classes])


@rule("multilabel_margin_loss_forward")
def multilabel_margin_loss(call: Call, x: Value, target: Value, reduction: int) -> tuple[Value, Value]:
    """PyTorch's own formula of this op also counts what follows the labels of a row."""
    labels = Labels(x, target)
    rows, classes = labels.x.shape
    sums = labels.is_pair.where(labels.gaps.apply("relu"), 0).reduce("sum", [1, 2] if reduction == NONE else [0, 1, 2])
    return sums / divisor_of(rows, classes, reduction), labels.is_target


@rule("multilabel_margin_loss_backward")
def multilabel_margin_backward(call: Call, d: Value, x: Value, target: Value, reduction: int, _: Value) -> Value:
    labels = Labels(x, target)
    shares = d.widened().reshape([d.count, 1, 1]) / divisor_of(labels.x.shape[0], labels.x.shape[1], reduction)
    terms = labels.is_pair.where(labels.gaps.compare("greater", 0), False).where(shares, 0)
    return put(terms.reduce("sum", [1]).reshape(labels.x.shape), labels.offsets, -terms.reduce("sum", [2]), True)


@rule("hardshrink_backward", "softshrink_backward")
def shrink_backward(call: Call, d: Value, x: Value, threshold: float) -> Value:
    return x.apply("abs").compare("less_equal", threshold).where(call.selected(0), d)
