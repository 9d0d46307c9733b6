"""Rules of the primitives that work along axes: sums, extremes, scans and rankings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..building import formulas
from ..building.formulas import offsets_of_lines, ranked, scan_by_doubling, take
from ..building.values import Value
from .rules import Step, rule


def axes_of(step: Step) -> list[int]:
    return sorted(map(int, step.parameters["axes"]))


@rule("reduce_sum")
def total(step: Step) -> Value:
    return formulas.total(step.x, axes_of(step)) if axes_of(step) else step.x


@rule("reduce_prod")
def product(step: Step) -> Any:
    return formulas.last_of_scan(step.x, axes_of(step), "prim.cumprod", 1) if step.x.is_float else NotImplemented


@rule("reduce_max", "reduce_min")
def extreme(step: Step) -> Value:
    return formulas.extreme(step.x, axes_of(step), largest=step.name == "reduce_max") if axes_of(step) else step.x


@rule("reduce_and", "reduce_or")
def holds(step: Step) -> Any:
    return formulas.holds(step.x, axes_of(step), step.name == "reduce_and") if step.dtype == bool else NotImplemented


@rule("argmax", "argmin")
def place_of_extreme(step: Step) -> Value:
    return formulas.place_of_extreme(step.x, axes_of(step), largest=step.name == "argmax")


JOINS: dict[str, Callable[[Value, Value], Value]] = {
    "cumsum": Value.__add__,
    "cumprod": Value.__mul__,
    "cumlogsumexp": formulas.log_of_sum_of_powers,
}


def running(x: Value, name: str, axis: int) -> Any:
    if name not in JOINS:
        return formulas.running_extreme(x, axis, largest=name == "cummax")
    # XLA keeps the partial results of a scan in its half type, unlike those of a reduction.
    if x.is_half:
        scanned = scan_by_doubling(x, axis, JOINS[name])
        return scanned.apply("prim.may_reorder", x, axis=axis) if name == "cumprod" else scanned
    if name == "cumsum":
        return (
            x.apply("cumsum", axis=axis) if x.is_float else x.apply("prim.int_cumsum", dtype=np.dtype(int), axis=axis)
        )
    if name == "cumprod":
        return x.apply("prim.cumprod", axis=axis) if x.is_float else NotImplemented
    return x.apply("prim.logcumsumexp", axis=axis)


@rule(*JOINS, "cummax", "cummin")
def scan(step: Step) -> Any:
    axis = step.parameters["axis"]
    if not step.parameters["reverse"]:
        return running(step.x, step.name, axis)
    backwards = running(formulas.flipped(step.x, axis), step.name, axis)
    return backwards if backwards is NotImplemented else formulas.flipped(backwards, axis)


@rule("top_k")
def top_k(step: Step) -> tuple[Value, Value]:
    k, axis = step.parameters["k"], step.parameters.get("axis", -1) % len(step.shape)
    return ranked(step.x, "prim.topk", axis, k, k=k)


@rule("sort")
def sort(step: Step) -> Any:
    if step.parameters["num_keys"] != 1:
        return NotImplemented
    x, axis = step.x, step.parameters["dimension"]
    keys, places = ranked(x, "prim.sort", axis, x.shape[axis], stable=step.parameters["is_stable"])
    others = [] if x.count == 0 else step.inputs[1:]
    # The indices of an argsort stay those of the decision, so that the oracle can follow a kernel's.
    counting = np.indices(x.shape, sparse=True)[axis]
    return (
        [keys]
        + [
            places
            if item.is_known and np.all(item.array == counting)
            else take(item.value, offsets_of_lines(x, axis, places))
            for item in others
        ]
        + step.values[1 + len(others) :]
    )
