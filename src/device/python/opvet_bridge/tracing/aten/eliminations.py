"""Rules of the eliminations that swap rows, LU and LDL, and of their solvers."""

from typing import Any

import numpy as np
import torch

from ...building import formulas, linalg
from ...building.linalg import leading, product, transposed
from ...building.values import Value
from ..rules import KNOWN, Call, rule

# PyTorch counts pivots as Fortran does.
FIRST_ROW = 1


@rule("linalg_lu_factor_ex")
def lu_factor(call: Call, x: Value, pivot: bool = True, check_errors: bool = False) -> Any:
    if not pivot:
        return NotImplemented
    factors, pivots = linalg.lu(x, FIRST_ROW)
    if x.count == 0:
        return factors, pivots, KNOWN
    # The last result is the number of the first pivot that is zero, or 0.
    is_zero, axis = linalg.diagonal(factors).compare("equal", 0), len(pivots.shape) - 1
    zeros_so_far = is_zero.apply("prim.int_cumsum", dtype=torch.int64, axis=axis)
    before = formulas.total(zeros_so_far.compare("equal", 0), [axis])
    return factors, pivots, before.compare("less", pivots.shape[-1]).where(before + 1, 0)


def unpacked(factors: Value) -> tuple[Value, Value]:
    m, n = factors.shape[-2:]
    k = min(m, n)
    return linalg.unit_lower_triangle(leading(factors, m, k)), linalg.upper_triangle(leading(factors, k, n))


@rule("linalg_lu")
def lu(call: Call, x: Value, pivot: bool = True) -> Any:
    if not pivot:
        return NotImplemented
    factors, p = call.graph.emit_all("prim.lu", [x], [(x.shape, x.dtype), (call.shape, torch.bool)], as_matrix=True)
    return p, *unpacked(factors)


@rule("lu_unpack")
def lu_unpack(call: Call, factors: Value, pivots: Value, unpack_data: bool = True, unpack_pivots: bool = True) -> Any:
    p = linalg.permutation(pivots, factors.shape[-2], FIRST_ROW) if unpack_pivots else KNOWN
    return p, *(unpacked(factors) if unpack_data else (KNOWN, KNOWN))


@rule("linalg_lu_solve")
def lu_solve(call: Call, factors: Value, pivots: Value, b: Value, left: bool = True, adjoint: bool = False) -> Value:
    """By way of the whole matrix, as PyTorch takes the gradient of the factors. That loses more digits."""
    if not left:
        return transposed(lu_solve(call, factors, pivots, transposed(b), adjoint=not adjoint))
    p = linalg.permutation(pivots, factors.shape[-2], FIRST_ROW).to(b.dtype)
    matrix = product(p, product(*unpacked(factors)))
    return linalg.solve(transposed(matrix) if adjoint else matrix, b)


def numbers_of_entries(x: Value) -> np.ndarray:
    """Counted from 1, with one axis for the stack."""
    return np.arange(1, x.count + 1).reshape(-1, *x.shape[-2:])


def layout_of_ldl(pivots: list[int], numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of p l d lᵀ pᵀ as LAPACK packs it: p, and which of the matrix's entries l and d have, or 0."""
    lower, blocks, p = np.tril(numbers, -1), np.diag(np.diag(numbers)), np.eye(len(pivots))
    first = 0
    while first < len(pivots):
        # Two equal negative pivots mark a block of two rows, of which the second is swapped.
        last = first + (pivots[first] < 0)
        if last > first:
            blocks[first, last] = blocks[last, first] = lower[last, first]
            lower[last, first] = 0
        rows = [last, abs(pivots[first]) - FIRST_ROW]
        lower[rows, :first], p[:, rows] = lower[rows[::-1], :first], p[:, rows[::-1]]
        first = last + 1
    return p, lower, blocks


@rule("linalg_ldl_factor_ex")
def ldl_factor(call: Call, x: Value, hermitian: bool = False, check_errors: bool = False) -> Any:
    """With the reference's own pivots."""
    if x.count == 0:
        return KNOWN
    size, x = x.shape[-1], linalg.symmetric(x, upper=False)
    packed = call.graph.as_value(0, x.dtype).expand(x.shape)
    for pivots, numbers in zip(call.real_results[1].reshape(-1, size).tolist(), numbers_of_entries(x)):
        p, lower, blocks = layout_of_ldl(pivots, numbers)
        order, first = p.argmax(0), 0
        rest = formulas.take(x, call.graph.constant(numbers[order][:, order] - 1))
        while first < size:
            width = 1 + (pivots[first] < 0)
            end = first + width
            block, right = leading(rest, width, width), rest.narrow(0, 0, width).narrow(1, width, size - end)
            column = transposed(linalg.solve(block, right))
            for part, places in ((block, blocks[first:end, first:end]), (column, lower[end:, first:end])):
                packed = formulas.put(packed, call.graph.constant(places - 1), part)
            rest = rest.narrow(0, width, size - end).narrow(1, width, size - end) - product(column, right)
            first = end
    return packed, KNOWN, KNOWN


@rule("linalg_ldl_solve")
def ldl_solve(call: Call, factors: Value, pivots: Value, b: Value, hermitian: bool = False) -> Any:
    if factors.count == 0:
        return KNOWN
    call.assume(call.real_arguments[1])
    size = factors.shape[-1]
    layouts = map(layout_of_ldl, call.real_arguments[1].reshape(-1, size).tolist(), numbers_of_entries(factors))
    order, *places = (np.reshape(part, factors.shape) for part in zip(*layouts))
    p = call.graph.constant(order, b.dtype)
    lower, blocks = (formulas.by_numbers(factors, call.graph.constant(part), 0) for part in places)
    halfway = linalg.solve(blocks, linalg.triangular_solve(lower, product(transposed(p), b), upper=False, unit=True))
    return product(p, linalg.triangular_solve(transposed(lower), halfway, upper=True, unit=True))
