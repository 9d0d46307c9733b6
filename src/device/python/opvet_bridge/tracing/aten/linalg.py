"""Rules of linear algebra: solvers, decompositions and functions of matrices."""

import math
from typing import Any

import numpy as np
import torch

from ...building import formulas, linalg
from ...building.linalg import product, transposed
from ...building.values import Value, concatenate
from ..rules import KNOWN, Call, axes_of, rule

# The allowed error of a singular value is far above the default cutoff, and real errors are far below it. So a value that
# the reference finds under this share of the cutoff is dropped for sure. Else a kernel without a cutoff would pass.
SHARE_OF_SURELY_DROPPED = 0.5


@rule("cholesky", "linalg_cholesky_ex")
def cholesky(call: Call, x: Value, upper: bool = False, check_errors: bool = False) -> Any:
    factor = linalg.cholesky(x, upper)
    return factor if call.name == "cholesky" else (factor, KNOWN)


@rule("cholesky_solve")
def cholesky_solve(call: Call, b: Value, factor: Value, upper: bool = False) -> Value:
    """PyTorch gives a gradient to the triangle that it does not read. For an input, a kernel may follow it or not."""
    if factor.id in call.graph.graph.inputs:
        factor = factor.apply("prim.free_triangle", upper=upper)
    return call.graph.emit("cholesky_solve", [b, factor], call.shape, call.dtype, upper=upper)


@rule("cholesky_inverse")
def cholesky_inverse(call: Call, factor: Value, upper: bool = False) -> Value:
    return cholesky_solve(call, linalg.identity(factor, *factor.shape[-2:]), factor, upper)


@rule("linalg_inv_ex")
def inverse(call: Call, x: Value, check_errors: bool = False) -> Any:
    return x.apply("inv"), KNOWN


def is_stack_of_vectors(a: Value, b: Value) -> bool:
    return len(b.shape) == 1 or b.shape == a.shape[:-1]


@rule("_linalg_solve_ex")
def solve(call: Call, a: Value, b: Value, left: bool = True, check_errors: bool = False) -> Any:
    b = b.reshape((*b.shape, 1)) if is_stack_of_vectors(a, b) else b
    solution = linalg.solve(a, b) if left else transposed(linalg.solve(transposed(a), transposed(b)))
    return solution, None, None, KNOWN


@rule("linalg_solve_triangular")
def solve_triangular(
    call: Call, a: Value, b: Value, upper: bool, left: bool = True, unitriangular: bool = False
) -> Value:
    return linalg.triangular_solve(a, b, upper=upper, left=left, unit=unitriangular)


@rule("triangular_solve")
def triangular_solve(
    call: Call, b: Value, a: Value, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    matrix = transposed(a) if transpose else a
    return linalg.triangular_solve(matrix, b, upper=upper != transpose, unit=unitriangular), a


@rule("_linalg_det")
def determinant(call: Call, x: Value) -> Value:
    return call.graph.emit("det", [x], call.shape, x.dtype)


@rule("_linalg_slogdet")
def log_determinant(call: Call, x: Value) -> Any:
    logarithm, sign = call.graph.emit_all("prim.slogdet", [x], [(call.shape, x.dtype)] * 2)
    return sign.apply("prim.detach"), logarithm


@rule("linalg_vector_norm")
def vector_norm(
    call: Call, x: Value, order: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    """Only where a zero gives the plain formula a gradient of NaN. PyTorch's is 0 there, and so must a kernel's be."""
    at_zero = call.real_arguments[0] if order < 1 else call.real_results[0]
    if order in (0, 1) or math.isinf(order) or x.count == 0 or not (at_zero == 0).any():
        return NotImplemented
    x, axes = x.to(call.dtype).widened(), axes_of(x, dim)
    is_zero, zero, one = x.compare("equal", 0), *(call.graph.as_value(number, x.dtype) for number in (0, 1))
    vanishes = formulas.holds(is_zero, axes, of_all=order > 0)
    if order == 2:
        return vanishes.where(zero, vanishes.where(one, (x * x).reduce("sum", axes)).apply("sqrt"))
    powers = is_zero.where(zero, is_zero.where(one, x).apply("abs").apply("prim.pow", order))
    return vanishes.where(zero, vanishes.where(one, powers.reduce("sum", axes)).apply("prim.pow", 1 / order))


@rule("linalg_matrix_exp")
def matrix_exp(call: Call, x: Value) -> Value:
    return x.widened().apply("prim.matrix_exp")


@rule("_linalg_svd")
def svd(call: Call, x: Value, full_matrices: bool = False, compute_uv: bool = True, driver: str | None = None) -> Any:
    return linalg.svd(x, full_matrices) if compute_uv else (KNOWN, linalg.svd(x)[1], KNOWN)


@rule("_linalg_eigh")
def eigh(call: Call, x: Value, triangle: str = "L", compute_v: bool = True) -> Any:
    values, vectors = linalg.eigh(x, upper=triangle.upper() == "U")
    return values, vectors if compute_v else KNOWN


@rule("linalg_qr")
def qr(call: Call, x: Value, mode: str = "reduced") -> Any:
    q, r = linalg.qr(x, complete=mode == "complete")
    return KNOWN if mode == "r" else q, r


def kept_values(values: Value, real_values: torch.Tensor, atol: Any, rtol: Any) -> Value:
    """Which singular values are above the cutoff. The tolerances are real tensors or numbers."""
    atol, rtol = (torch.as_tensor(one, dtype=torch.float64).cpu()[..., None] for one in (atol, rtol))
    real_values = real_values.cpu()
    may_count = real_values > SHARE_OF_SURELY_DROPPED * torch.maximum(atol, rtol * real_values[..., :1])
    graph, largest = values.graph, values.narrow(-1, 0, min(values.shape[-1], 1))
    cutoff = formulas.larger(largest * graph.constant(rtol, values.dtype), graph.constant(atol, values.dtype))
    return graph.constant(may_count).where(values.compare("greater", cutoff), False)


def pseudoinverse(x: Value, kept: Value) -> Value:
    return x.graph.emit("prim.pinv", [x, kept], transposed(x).shape, x.dtype)


def default_rtol(x: torch.Tensor) -> float:
    return torch.finfo(x.dtype).eps * max(x.shape[-2:])


def tolerances_of(x: torch.Tensor, atol: Any, rtol: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """With PyTorch's defaults."""
    atol = torch.as_tensor(0.0 if atol is None else atol, dtype=torch.float64, device="cpu")
    rtol = torch.where(atol > 0, 0, default_rtol(x)) if rtol is None else rtol
    return atol, torch.as_tensor(rtol, dtype=torch.float64, device="cpu")


def matrix_rank(function: Any, /, *arguments: Any, **options: Any) -> torch.Tensor:
    """It runs under the tracer. The values that are dropped for sure bound the rank."""
    rank = function(*arguments, **options)
    given = dict(zip(("input", "tol", "hermitian"), arguments)) | options
    with torch.utils._python_dispatch._disable_current_modes():
        x, rtol = given["input"].detach().cpu(), given.get("rtol", 0 if "tol" in given else None)
        atol, rtol = (
            SHARE_OF_SURELY_DROPPED * one for one in tolerances_of(x, given.get("tol", given.get("atol")), rtol)
        )
        most = function(x, atol=atol, rtol=rtol, hermitian=given.get("hermitian", False)).to(rank.device)
    return rank.clamp_(max=most)


@rule("linalg_pinv")
def pinv(call: Call, x: Value, *_: Any, hermitian: bool = False, **__: Any) -> Any:
    if call.op._overloadname != "atol_rtol_tensor":
        return NotImplemented
    real = call.real_arguments[0].detach()
    atol, rtol = tolerances_of(real, call.real_options.get("atol"), call.real_options.get("rtol"))
    if hermitian:
        x, real = linalg.symmetric(x, upper=False), real.tril() + real.tril(-1).mT
    return pseudoinverse(x, kept_values(linalg.svd(x)[1], torch.linalg.svdvals(real), atol, rtol))


@rule("linalg_lstsq")
def least_squares(call: Call, a: Value, b: Value, rcond: float | None = None, driver: str | None = None) -> Any:
    real = call.real_arguments[0].detach()
    _, has_residuals, has_rank, has_values = (result.numel() > 0 for result in call.real_results)
    # A driver without a rank takes it to be full. To LAPACK, a negative cutoff is one rounding.
    rtol = default_rtol(real) if rcond is None else torch.finfo(real.dtype).eps / 2 if rcond < 0 else rcond
    values = linalg.svd(a)[1]
    kept = kept_values(values, torch.linalg.svdvals(real), 0, rtol if has_rank else 0)
    b = b.reshape((*b.shape, 1)) if is_stack_of_vectors(a, b) else b
    solution = product(pseudoinverse(a, kept), b)
    misses = product(a, solution) - b
    return (
        solution,
        (misses * misses).reduce("sum", [len(misses.shape) - 2]) if has_residuals else KNOWN,
        formulas.total(kept, [len(kept.shape) - 1]).reshape(kept.shape[:-1]) if has_rank else KNOWN,
        values if has_values else KNOWN,
    )


@rule("linalg_householder_product")
def householder_product(call: Call, packed: Value, scales: Value) -> Value:
    return linalg.apply_reflectors(packed, scales, linalg.identity(packed, *packed.shape[-2:]))


@rule("ormqr")
def times_q(call: Call, packed: Value, scales: Value, x: Value, left: bool = True, transpose: bool = False) -> Value:
    if left:
        return linalg.apply_reflectors(packed, scales, x, transpose)
    return transposed(linalg.apply_reflectors(packed, scales, transposed(x), not transpose))


@rule("geqrf")
def packed_qr(call: Call, x: Value) -> Any:
    """By LAPACK's convention: a reflection gives the diagonal the other sign, and is left out above a column of zeros."""
    if x.count == 0:
        return KNOWN, KNOWN
    (m, n), row_axis = x.shape[-2:], len(x.shape) - 2
    columns, scales = [], []
    for step in range(min(m, n)):
        is_below, is_at = (call.graph.constant(mask[:, None]) for mask in (np.arange(m) > step, np.arange(m) == step))
        column = x.narrow(-1, 0, 1)
        head, tail = column.narrow(-2, step, 1), is_below.where(column, 0)
        squares = (tail * tail).reduce("sum", [row_axis])
        is_done, length = squares.compare("equal", 0), (head * head + squares).apply("sqrt")
        new_head = is_done.where(head, head.compare("less", 0).where(length, -length))
        scales.append((new_head - head) / is_done.where(call.graph.as_value(1, x.dtype), new_head))
        tail = tail / is_done.where(call.graph.as_value(1, x.dtype), head - new_head)
        columns.append(is_below.where(tail, is_at.where(new_head, column)))
        x = linalg.reflected(x.narrow(-1, 1, n - step - 1), tail + is_at.to(x.dtype), scales[-1])
    return concatenate([*columns, x], row_axis + 1), concatenate(scales, row_axis + 1)
