"""Linear algebra on stacks of matrices, for the rules of several frameworks."""

import numpy as np

from ..tensors import Shape
from .counting import Spectrum
from .values import Value, concatenate


def transposed(x: Value) -> Value:
    rank = len(x.shape)
    return x.permute([*range(rank - 2), rank - 1, rank - 2])


def stack_shape(x: Value, y: Value) -> Shape:
    return np.broadcast_shapes(x.shape[:-2], y.shape[:-2])


def product(x: Value, y: Value) -> Value:
    return x.graph.emit("matmul", [x, y], (*stack_shape(x, y), x.shape[-2], y.shape[-1]), x.dtype)


def leading(x: Value, rows: int, columns: int) -> Value:
    """The upper left block of each matrix."""
    return x if x.shape[-2:] == (rows, columns) else x.narrow(-2, 0, rows).narrow(-1, 0, columns)


def identity(like: Value, rows: int, columns: int) -> Value:
    return like.graph.constant(np.eye(rows, columns), like.dtype)


def diagonal(x: Value) -> Value:
    rows, columns = x.shape[-2:]
    stacks = x.strided((int(np.prod(x.shape[:-2])), min(rows, columns)), (rows * columns, columns + 1))
    return stacks.reshape((*x.shape[:-2], min(rows, columns)))


def below_diagonal(x: Value) -> np.ndarray:
    return np.tri(x.shape[-2], x.shape[-1], -1, bool)


def upper_triangle(x: Value) -> Value:
    return x.graph.constant(~below_diagonal(x)).where(x, 0)


def unit_lower_triangle(x: Value) -> Value:
    return x.graph.constant(below_diagonal(x)).where(x, identity(x, *x.shape[-2:]))


def symmetric(x: Value, upper: bool) -> Value:
    return x.apply("prim.symmetric", upper=upper)


def cholesky(x: Value, upper: bool) -> Value:
    return symmetric(x, upper).apply("prim.cholesky", upper=upper)


def solve(a: Value, b: Value, op: str = "solve", **attrs: bool) -> Value:
    return a.graph.emit(op, [a, b], (*stack_shape(a, b), *b.shape[-2:]), a.dtype, **attrs)


def triangular_solve(a: Value, b: Value, *, upper: bool, left: bool = True, unit: bool = False) -> Value:
    """Of a x = b, or of x a = b."""
    if not left:
        return transposed(triangular_solve(transposed(a), transposed(b), upper=not upper, unit=unit))
    if unit:
        a = a.graph.constant(~np.eye(a.shape[-1], dtype=bool)).where(a, 1)
    return solve(a, b, "triangular_solve", upper=upper)


def completed(columns: Value) -> Value:
    """With further orthonormal columns, up to a square matrix."""
    rows, count = columns.shape[-2:]
    if count == rows:
        return columns
    return columns.graph.emit("prim.complete_basis", [columns], (*columns.shape[:-1], rows), columns.dtype)


def svd(x: Value, full_matrices: bool = False) -> tuple[Value, Value, Value]:
    *stack, m, n = x.shape
    k = min(m, n)
    u, s, vh = x.graph.emit_all("svd", [x], [((*stack, *sizes), x.dtype) for sizes in ((m, k), (k,), (k, n))])
    x.graph.spectra[s.id] = Spectrum(x.id, max(m, n))
    x.graph.with_free_signs += [u, vh]
    if not full_matrices:
        return u, s, vh
    return completed(u), s, transposed(completed(transposed(vh))) if n > k else vh


def eigh(x: Value, upper: bool) -> tuple[Value, Value]:
    x = symmetric(x, upper)
    values, vectors = x.graph.emit_all("eigh", [x], [(x.shape[:-1], x.dtype), (x.shape, x.dtype)])
    x.graph.spectra[values.id] = Spectrum(x.id, x.shape[-1])
    x.graph.with_free_signs.append(vectors)
    return values, vectors


def qr(x: Value, complete: bool) -> tuple[Value, Value]:
    *stack, m, n = x.shape
    k = min(m, n)
    q, r = x.graph.emit_all("qr", [x], [((*stack, m, k), x.dtype), ((*stack, k, n), x.dtype)])
    x.graph.with_free_signs += [q, r]
    if not complete or m == k:
        return q, r
    return completed(q), concatenate([r, x.graph.as_value(0, x.dtype).expand((*stack, m - k, n))], len(stack))


def lu(x: Value, first_row: int) -> tuple[Value, Value]:
    """The packed factors, and the row that each step swaps in, counted from `first_row`."""
    of_pivots = ((*x.shape[:-2], min(x.shape[-2:])), x.graph.dtype("int32"))
    factors, pivots = x.graph.emit_all("prim.lu", [x], [(x.shape, x.dtype), of_pivots], first_row=first_row)
    return factors, pivots


def permutation(pivots: Value, rows: int, first_row: int) -> Value:
    """The boolean p of x = p l u."""
    graph, shape = pivots.graph, (*pivots.shape[:-1], rows, rows)
    pivots = pivots.to(graph.dtype("int32"))
    return graph.emit("prim.permutation", [pivots], shape, graph.dtype("bool"), rows=rows, first_row=first_row)


def reflected(x: Value, vector: Value, scale: Value) -> Value:
    """(1 − scale · vector vectorᵀ) x"""
    return x - vector * (scale * product(transposed(vector), x))


def apply_reflectors(packed: Value, scales: Value, x: Value, transpose: bool = False) -> Value:
    """q x or qᵀ x, for q as LAPACK packs it."""
    vectors, steps = unit_lower_triangle(packed), range(scales.shape[-1])
    for step in steps if transpose else reversed(steps):
        x = reflected(x, vectors.narrow(-1, step, 1), scales.narrow(-1, step, 1).reshape((*scales.shape[:-1], 1, 1)))
    return x
