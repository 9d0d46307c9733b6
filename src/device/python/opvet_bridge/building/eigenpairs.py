"""The eigenvalues and eigenvectors of any square matrix. A kernel may give them in any order."""

import numpy as np

from . import linalg
from .complex_values import Complex
from .complex_vectors import (
    STEPS_OF_REFINEMENT,
    as_row,
    column_sums,
    constant,
    lengths_of,
    phases_of,
    with_roundings_of_one,
    zero_for_each,
)
from .values import Value

# A kernel errs by roundings of so many times the matrix's Frobenius norm. LAPACK takes about half of what that allows.
NORMS_OF_ERROR = 2
# Two values are not told apart within so many epsilons, times their conditions. That is twice their allowed errors.
EPSILONS_OF_CLUSTER = 16
# LAPACK scales by powers of two, so it leaves a matrix that is this far from balance as it is.
LEAST_IMBALANCE = 2
STEPS_OF_BALANCING = 32  # each about halves the exponent of what is left


def scales_of_errors(matrix: np.ndarray) -> np.ndarray:
    """For each entry. A kernel may first give each row the norm of its column, and err by the norm of that matrix."""
    sizes = np.abs(matrix.astype(np.complex128))
    ratios = np.ones_like(sizes)
    for _ in range(STEPS_OF_BALANCING):
        rows, columns = (np.linalg.norm(sizes / ratios, axis=axis) for axis in (-1, -2))
        factors = np.where((rows > 0) & (columns > 0), rows / columns, 1) ** 0.25
        ratios = ratios * factors[..., None] / factors[..., None, :]
    plain, balanced = (np.linalg.norm(one, axis=(-2, -1), keepdims=True) for one in (sizes, sizes / ratios))
    return NORMS_OF_ERROR * np.where(plain == 0, 1, np.maximum(plain, balanced * ratios / LEAST_IMBALANCE))


class OwnPairs:
    """The reference's own results, which are constants."""

    def __init__(self, matrix: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> None:
        self.epsilon = float(np.finfo(values.dtype).eps)
        identity = np.eye(matrix.shape[-1], dtype=bool)
        # The real values of a real matrix have real vectors.
        self.is_real = (values.imag == 0) & np.isrealobj(matrix)
        with np.errstate(all="ignore"):
            scales = scales_of_errors(matrix)
            self.scale = scales[..., :1, :1].astype(values.real.dtype)
            self.imbalance = (scales / self.scale).astype(values.real.dtype)
            # The vectors of a defective matrix have no inverse. With this one, its allowed errors are just huge.
            self.right = (vectors + self.epsilon * identity).astype(values.dtype)
            left = np.linalg.inv(self.right.astype(np.complex128))
            self.left = left.astype(values.dtype)
            squares = (np.abs(left) ** 2 @ scales**2) * np.abs(self.right.swapaxes(-1, -2)) ** 2
            reach = EPSILONS_OF_CLUSTER * self.epsilon * np.sqrt(squares.sum(-1, keepdims=True))
            self.are_apart = np.abs(values[..., None] - values[..., None, :]) > reach + reach.swapaxes(-1, -2)
        self.is_in_cluster = (~(self.are_apart | identity)).any(-2, keepdims=True)


def refined(matrix: Complex, own: OwnPairs) -> tuple[Complex, Complex]:
    """A row of values, and the vectors, by Newton's steps on both sides."""
    left, right = matrix.like(own.left), matrix.like(own.right)
    apart, close = constant(matrix, own.are_apart * 1.0), Complex.of_reals(constant(matrix, ~own.are_apart * 1.0))
    for step in range(STEPS_OF_REFINEMENT + 1):
        inner, overlaps = left @ matrix @ right, left @ right
        values = (inner.map(linalg.diagonal) / overlaps.map(linalg.diagonal)).map(as_row)
        if step < STEPS_OF_REFINEMENT:
            inverse_gaps = ((values - values.transposed()) * apart + close).apply("reciprocal") * apart
            left = left - ((inner - values.transposed() * overlaps) * inverse_gaps) @ left
            right = right + right @ ((inner - values * overlaps) * inverse_gaps)
    right = right / lengths_of(right)
    if not own.is_in_cluster.any():
        return values, right
    # The vectors of a cluster may be anything, and so may the gradients of its values.
    anything = with_roundings_of_one(matrix.like(np.zeros_like(own.right)))
    anything = anything * constant(matrix, own.is_in_cluster / own.epsilon)
    moved = (anything * (matrix @ anything)).map(column_sums)
    return values + (moved - moved.detached()), right + anything


def eigenpairs(x: Value, own: OwnPairs) -> tuple[Value, Value]:
    """Of a real matrix, or of pairs. It gives pairs."""
    z = Complex.of_reals(x) if x.shape == own.right.shape else Complex.of_pairs(x)
    graph, scale, imbalance = x.graph, constant(z, own.scale), constant(z, own.imbalance)
    values, vectors = refined(with_roundings_of_one(z / scale / imbalance) * imbalance, own)
    angles = graph.emit("prim.free_angle", [zero_for_each(z), graph.constant(own.is_real)], own.is_real.shape, x.dtype)
    order = graph.emit("prim.free_order", [angles], own.right.shape, x.dtype)

    def in_order(columns: Complex) -> Value:
        return columns.map(lambda part: linalg.product(part, order)).pairs()

    return in_order(values * scale).reshape((*angles.shape, 2)), in_order(vectors * phases_of(angles))
