"""Rules of linear algebra."""

from typing import Any

import numpy as np

from ..building import formulas, linalg
from ..building.values import Value
from .rules import Step, rule


@rule("cholesky")
def cholesky(step: Step) -> Value:
    return linalg.cholesky(step.x, upper=False)


@rule("triangular_solve")
def triangular_solve(step: Step) -> Value:
    (a, b), options = step.values, step.parameters
    a = linalg.transposed(a) if options["transpose_a"] else a
    upper = options["lower"] == options["transpose_a"]
    return linalg.triangular_solve(a, b, upper=upper, left=options["left_side"], unit=options["unit_diagonal"])


@rule("svd")
def svd(step: Step) -> Any:
    if step.parameters.get("subset_by_index"):
        return NotImplemented
    u, s, vh = linalg.svd(step.x, step.parameters["full_matrices"])
    return [s, u, vh] if step.parameters["compute_uv"] else s


@rule("eigh")
def eigh(step: Step) -> Any:
    if step.parameters.get("subset_by_index") or not step.parameters["sort_eigenvalues"]:
        return NotImplemented
    return linalg.eigh(step.x, upper=not step.parameters["lower"])[::-1]


@rule("qr")
def qr(step: Step) -> Any:
    return NotImplemented if step.parameters.get("pivoting") else linalg.qr(step.x, step.parameters["full_matrices"])


def order_of_rows(pivots: Value, rows: int) -> Value:
    p = linalg.permutation(pivots, rows, first_row=0)
    return formulas.total(p.where(p.graph.constant(np.arange(rows)[:, None]), 0), [len(p.shape) - 2])


@rule("lu")
def lu(step: Step) -> list[Value]:
    factors, pivots = linalg.lu(step.x, first_row=0)
    return [factors, pivots, order_of_rows(pivots, step.x.shape[-2])]


@rule("lu_pivots_to_permutation")
def order_from_pivots(step: Step) -> Value:
    return order_of_rows(step.x, step.parameters["permutation_size"])


@rule("householder_product")
def householder_product(step: Step) -> Value:
    packed, scales = step.values
    return linalg.apply_reflectors(packed, scales, linalg.identity(packed, *packed.shape[-2:]))
