"""Rules of the ops that work along axes: sums, extremes, scans, rankings and softmax."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..building import formulas
from ..building.formulas import ranked
from ..building.padding import padded
from ..building.values import Value
from .items import Item
from .nodes import Node
from .rules import Step, exact_rule, expansion, rule

if TYPE_CHECKING:
    from .interpreter import Interpreter


def axes_of(step: Step) -> list[int]:
    """An attribute in old opsets, and an input in new ones."""
    rank = len(step.x.shape)
    axes = step.item(1).assumed().ravel().tolist() if step.has(1) else step.attrs.get("axes", [])
    if not axes:
        return [] if step.attrs.get("noop_with_empty_axes") else list(range(rank))
    return sorted(axis % rank for axis in axes)


def is_of_nothing(step: Step) -> bool:
    return step.x.count == 0 and bool(axes_of(step))


@rule("ReduceSum", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def total(step: Step) -> Value:
    x = step.x
    terms = (
        formulas.absolute(x) if step.op == "ReduceL1" else x * x if step.op in ("ReduceL2", "ReduceSumSquare") else x
    )
    sums = formulas.total(terms, axes_of(step)) if axes_of(step) else terms
    last = {"ReduceL2": "sqrt", "ReduceLogSum": "log"}.get(step.op)
    return (sums if sums.is_float else sums.to(step.graph.dtype("float64"))).apply(last) if last else sums


@rule("ReduceMean", "ReduceLogSumExp", "ReduceProd")
def float_reduction(step: Step) -> Any:
    x, axes = step.x, axes_of(step)
    if not axes or is_of_nothing(step):
        return [None] if axes else x
    if not x.is_float:
        return NotImplemented
    if step.op == "ReduceProd":
        return formulas.last_of_scan(x, axes, "prim.cumprod", 1)
    return x.reduce(step.op.removeprefix("Reduce").lower(), axes)


@exact_rule("ReduceMax", "ReduceMin")
def extreme(step: Step) -> Any:
    if is_of_nothing(step):
        return [None]
    return formulas.extreme(step.x, axes_of(step), largest=step.op == "ReduceMax") if axes_of(step) else step.x


@rule("CumSum", "CumProd")
def scan(step: Step) -> Any:
    axis, is_sum = step.item(1).assumed().item() % len(step.shape), step.op == "CumSum"
    x = formulas.flipped(step.x, axis) if step.attrs["reverse"] else step.x
    if step.attrs["exclusive"]:
        x = padded(x, 0 if is_sum else 1, [(1, -1, 0) if own == axis else (0, 0, 0) for own in range(len(x.shape))])
    if x.is_float:
        x = x.apply("cumsum" if is_sum else "prim.cumprod", axis=axis)
    elif is_sum:
        x = x.apply("prim.int_cumsum", dtype=step.graph.dtype("int64"), axis=axis)
    else:
        return NotImplemented
    return formulas.flipped(x, axis) if step.attrs["reverse"] else x


def first_in_order(x: Value, axis: int, count: int, descending: bool) -> list[Value]:
    """The values and their indices. ONNX wants the earlier of equal entries first, which only a stable sort says."""
    parts = ranked(x, "prim.sort", axis, x.shape[axis], descending=descending, stable=True)
    return [part.narrow(axis, 0, count) for part in parts]


def place_of_extreme(x: Value, axis: int, largest: bool) -> Value:
    x, largest = formulas.with_nan_first(x, largest)
    return first_in_order(x, axis, 1, descending=largest)[1]


@exact_rule("ArgMax", "ArgMin")
def first_or_last_extreme(step: Step) -> Value:
    x, axis, largest = step.x, step.axis, step.op == "ArgMax"
    if not step.attrs.get("select_last_index"):
        return place_of_extreme(x, axis, largest)
    return -place_of_extreme(formulas.flipped(x, axis), axis, largest) + (x.shape[axis] - 1)


@exact_rule("TopK")
def top_k(step: Step) -> Any:
    if step.has(1):
        step.item(1).assumed()
    k, largest = step.shape[step.axis], bool(step.attrs.get("largest", True))
    if step.attrs.get("sorted", True):
        return first_in_order(step.x, step.axis, k, descending=largest)
    return ranked(step.x, "prim.topk", step.axis, k, k=k, largest=largest, sorted=False)


@expansion("Softmax", "LogSoftmax", "Hardmax")
def over_all_later_axes(_interpreter: Interpreter, node: Node, x: Item) -> Any:
    """As they work before opset 13."""
    if node.version >= 13:
        return NotImplemented
    axis = node.attrs["axis"]
    return x.reshape((*x.shape[:axis], math.prod(x.shape[axis:]))).apply(node.op, axis=-1).reshape(x.shape)


@rule("Softmax", "LogSoftmax")
def softmax(step: Step) -> Value:
    return step.x.apply("softmax" if step.op == "Softmax" else "log_softmax", axis=step.axis)


@exact_rule("Hardmax")
def hardmax(step: Step) -> Value:
    places = step.graph.constant(np.indices(step.shape, sparse=True)[step.axis])
    return place_of_extreme(step.x, step.axis, largest=True).compare("equal", places)
