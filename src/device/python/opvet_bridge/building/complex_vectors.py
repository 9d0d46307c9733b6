"""The SVD, the QR and the Hermitian eigenpairs of complex matrices. A kernel may give each vector any phase.

The values are those of a real matrix of twice the size, in which a + bi is the block [[a, −b], [b, a]]. Vectors start
from the reference's own, which are constants."""

import numpy as np

from . import linalg
from .complex_values import Complex
from .counting import Spectrum
from .values import Value, concatenate

# Each doubles the order to which the vectors are right, so two give the third derivative.
STEPS_OF_REFINEMENT = 2
# LAPACK's SVD neglects up to 100 roundings in float64. With this, a matrix may be as far off as a real one may.
NORMS_OF_SVD_ERROR = 8


def constant(like: Complex, entries: np.ndarray) -> Value:
    return like.real.graph.constant(entries, like.real.dtype)


def as_blocks(z: Complex) -> Value:
    *stack, m, n = z.real.shape
    rows = [Complex(*parts).pairs().reshape((*stack, m, 1, 2 * n)) for parts in ((z.real, -z.imag), (z.imag, z.real))]
    return concatenate(rows, len(stack) + 1).reshape((*stack, 2 * m, 2 * n))


def from_blocks(blocks: Value) -> Complex:
    """It reads only the first column of each."""
    *stack, m, n = blocks.shape
    firsts = blocks.reshape((*stack, m // 2, 2, n // 2, 2)).narrow(-1, 0, 1)
    return Complex(*(firsts.narrow(-3, part, 1).reshape((*stack, m // 2, n // 2)) for part in (0, 1)))


def once_each(doubled: Value, z: Complex) -> Value:
    """The values of z from those of its blocks. The mean of two has a gradient, which either alone lacks."""
    twice = Complex.of_pairs(doubled.reshape((*doubled.shape[:-1], doubled.shape[-1] // 2, 2)))
    values = (twice.real + twice.imag) / 2
    values.graph.spectra[values.id] = Spectrum(z.pairs().id, max(z.real.shape[-2:]))
    return values


def with_roundings_of_one(z: Complex) -> Complex:
    """For a tensor of norm 1. A kernel errs by roundings of that, also in its small entries and parts."""
    return z.map(lambda part: (part + 2) - 2)


def as_row(x: Value) -> Value:
    return x.reshape((*x.shape[:-1], 1, x.shape[-1]))


def column_sums(x: Value) -> Value:
    return x.reduce("sum", [len(x.shape) - 2])


def lengths_of(columns: Complex) -> Value:
    return column_sums(columns.squared_size()).apply("sqrt")


def zero_for_each(columns: Complex) -> Value:
    return constant(columns, np.zeros((*columns.real.shape[:-2], columns.real.shape[-1])))


def phases_of(angles: Value) -> Complex:
    """As a row, for free angles."""
    angles.graph.with_free_signs.append(angles)
    return with_roundings_of_one(Complex(angles.apply("prim.cos"), angles.apply("prim.sin"))).map(as_row)


def any_phases(columns: Complex) -> Complex:
    return phases_of(zero_for_each(columns).apply("prim.free_angle"))


def completed(columns: Complex, own: np.ndarray) -> Complex:
    """With any further orthonormal columns, as many as the reference's own have. Those have no gradient."""
    *stack, _, count = columns.real.shape
    extra = own.shape[-1] - count
    if extra == 0:
        return columns
    given, further = columns.detached(), columns.like(own[..., count:])
    further = with_roundings_of_one(further - given @ (given.adjoint() @ further))
    rows = zero_for_each(further)
    turn = Complex.of_pairs(rows.graph.emit("prim.free_unitary", [rows], (*stack, extra, extra, 2), rows.dtype))
    further = with_roundings_of_one((further / lengths_of(further)) @ turn) * any_phases(further)
    return Complex.of_pairs(concatenate([columns.pairs(), further.pairs()], len(stack) + 1))


def refined(hermitian: Complex, own: np.ndarray) -> Complex:
    """The eigenvectors of a matrix of norm 1, by Newton's steps. They keep their phases."""
    vectors, ones = hermitian.like(own), np.eye(own.shape[-1])
    identity, off_diagonal = constant(hermitian, ones), constant(hermitian, 1 - ones)
    for _ in range(STEPS_OF_REFINEMENT):
        lacks = Complex.of_reals(identity) - vectors.adjoint() @ vectors
        inner = vectors.adjoint() @ hermitian @ vectors
        values = as_row(linalg.diagonal(inner.real) / (-linalg.diagonal(lacks.real) + 1))
        gaps = values - linalg.transposed(values)
        # Vectors whose values are within a rounding of each other turn by any angle, and not without bound.
        inverse_gaps = gaps / (gaps * gaps + float(np.finfo(own.dtype).eps) ** 2)
        vectors = vectors + vectors @ ((inner + lacks * values) * inverse_gaps * off_diagonal + lacks * identity / 2)
    return vectors


def eigenvalues(z: Complex, upper: bool) -> Value:
    """An op for Hermitian matrices does not read the imaginary parts of the diagonal."""
    off_diagonal = z.real.graph.constant(~np.eye(z.real.shape[-1], dtype=bool))
    return once_each(linalg.eigh(as_blocks(Complex(z.real, off_diagonal.where(z.imag, 0))), upper)[0], z)


def eigenvectors(z: Complex, upper: bool, own_values: np.ndarray, own_vectors: np.ndarray) -> Complex:
    graph, below = z.real.graph, linalg.below_diagonal(z.real)
    side = z.map(lambda part: graph.constant(below.T if upper else below).where(part, 0))
    diagonal = graph.constant(~(below | below.T)).where(z.real, 0)
    norm = constant(z, np.abs(own_values).max(-1)[..., None, None])
    vectors = refined(with_roundings_of_one((side + side.adjoint() + Complex.of_reals(diagonal)) / norm), own_vectors)
    return vectors * any_phases(vectors)


def singular_values(z: Complex) -> Value:
    return once_each(linalg.svd(as_blocks(z))[1], z)


def singular_vectors(
    z: Complex, own_u: np.ndarray, own_values: np.ndarray, own_vh: np.ndarray, right_keeps_phase: bool = False
) -> tuple[Complex, Complex]:
    """The shorter vectors are eigenvectors of a product, and the longer ones follow. As the matrix changes, the shorter
    ones keep their phases, or else the right ones. Only a gradient that depends on the phases shows that."""
    is_wide, own_v = z.real.shape[-2] < z.real.shape[-1], own_vh.conj().swapaxes(-1, -2)
    own_shorter, own_longer = (own_u, own_v) if is_wide else (own_v, own_u)
    scale = constant(z, own_values[..., :1, None])
    tall = with_roundings_of_one((z.adjoint() if is_wide else z) / scale / NORMS_OF_SVD_ERROR) * NORMS_OF_SVD_ERROR
    shorter = refined(tall.adjoint() @ tall, own_shorter)
    images = tall @ shorter
    lengths = lengths_of(images)
    longer = images / lengths
    # A backward takes a cotangent's parts within their span and beyond it separately, and each has its own errors.
    within, again = (longer @ (longer.adjoint() @ images) / lengths for _ in range(2))
    phases = any_phases(shorter)
    if is_wide and right_keeps_phase:
        drift = (z.like(own_v[..., : own_values.shape[-1]]).conjugate() * longer).map(column_sums).imag
        phases = phases * Complex(z.real.graph.as_value(1, drift.dtype), drift.apply("prim.detach") - drift)
    shorter, longer = shorter * phases, completed(with_roundings_of_one(longer + (within - again)) * phases, own_longer)
    return (shorter, longer.adjoint()) if is_wide else (longer, shorter.adjoint())


def qr(z: Complex, own_q: np.ndarray | None) -> tuple[Complex, Complex]:
    """Of each pair of real vectors only the first is read, since the two have separate signs."""
    blocks, triangle = linalg.qr(as_blocks(z), complete=False)
    q, r = from_blocks(blocks), from_blocks(linalg.transposed(triangle)).adjoint()
    phases = any_phases(q)
    q, r = q * phases, r * phases.adjoint()
    if own_q is None or own_q.shape == q.real.shape:
        return q, r
    *stack, m, n = z.real.shape
    zeros = z.real.graph.as_value(0, z.real.dtype).expand((*stack, m - n, n))
    return completed(q, own_q), r.map(lambda part: concatenate([part, zeros], len(stack)))
