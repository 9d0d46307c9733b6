"""The vectors of complex decompositions. A kernel may give each of them any phase."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from . import own_ops
from .formulas import formula
from .matrices import as_blocks, from_blocks, once_each, unknown, with_real_diagonal

# Each doubles the order to which the vectors are right, so two give the third derivative.
STEPS_OF_REFINEMENT = 2
# LAPACK's SVD neglects up to 100 roundings in float64. With this, a matrix may be as far off as a real one may.
NORMS_OF_SVD_ERROR = 8


def values_of(z: Tensor, doubled: Tensor) -> Tensor:
    """From those of its blocks. The cutoff of a rank goes by the size of the complex matrix."""
    return own_ops.spectrum(once_each(doubled), torch.stack([z.real, z.imag], -1))


def with_roundings_of_one(z: Tensor) -> Tensor:
    """For a tensor of norm 1. A kernel errs by roundings of that, also in its small entries and parts."""
    return (z + (2 + 2j)) - (2 + 2j)


def without_gradient(z: Tensor) -> Tensor:
    return torch.complex(own_ops.stop_gradient(z.real), own_ops.stop_gradient(z.imag))


def zero_for_each(columns: Tensor) -> Tensor:
    return columns.real.new_zeros((*columns.shape[:-2], columns.shape[-1]))


def phases_of(angles: Tensor) -> Tensor:
    """As a row."""
    return with_roundings_of_one(torch.complex(angles.cos(), angles.sin()))[..., None, :]


def any_phases(columns: Tensor) -> Tensor:
    return phases_of(own_ops.free_angle(zero_for_each(columns)))


def completed(columns: Tensor, own_square: Tensor) -> Tensor:
    """With any further orthonormal columns, which have no gradient. The reference's own are constants."""
    given, further = without_gradient(columns), own_square[..., columns.shape[-1] :]
    further = with_roundings_of_one(further - given @ (given.mH @ further))
    further = further / lengths_of(further)
    turn = own_ops.free_unitary(zero_for_each(further))
    further = with_roundings_of_one(further @ torch.complex(turn[..., 0], turn[..., 1]))
    return torch.cat([columns, further * any_phases(further)], -1)


def lengths_of(columns: Tensor) -> Tensor:
    return (columns.real * columns.real + columns.imag * columns.imag).sum(-2, keepdim=True).sqrt()


def eigenvectors(hermitian: Tensor, vectors: Tensor) -> Tensor:
    """Of a matrix of norm 1, by Newton's steps from the reference's own, which are constants. They keep their phases."""
    identity = torch.eye(vectors.shape[-1], device=vectors.device, dtype=hermitian.real.dtype)
    for _ in range(STEPS_OF_REFINEMENT):
        lacks, inner = identity - vectors.mH @ vectors, vectors.mH @ hermitian @ vectors
        values = (inner.real / (1 - lacks.real * identity)).diagonal(0, -2, -1)[..., None, :]
        gaps = values - values.mT
        # Vectors whose values are within a rounding of each other turn by any angle, and not without bound.
        inverse_gaps = gaps / (gaps * gaps + torch.finfo(gaps.dtype).eps ** 2)
        vectors = vectors + vectors @ ((inner + values * lacks) * inverse_gaps * (1 - identity) + lacks * identity / 2)
    return vectors


@formula("_linalg_eigh")
def eigh(op: Any, z: Tensor, triangle: str = "L", compute_v: bool = True) -> Any:
    values = values_of(z, torch.linalg.eigvalsh(as_blocks(with_real_diagonal(z)), triangle))
    if not (compute_v and z.numel()):
        return values, unknown(z)
    with _disable_current_modes():
        own_values, own_vectors = op(z, triangle)
        norm = own_values.abs().amax(-1)[..., None, None]
    side = z.triu(1) if triangle.upper() == "U" else z.tril(-1)
    vectors = eigenvectors(with_roundings_of_one((side + side.mH + z.real.tril().triu()) / norm), own_vectors)
    return values, vectors * any_phases(vectors)


@formula("_linalg_svd")
def svd(op: Any, z: Tensor, full_matrices: bool = False, compute_uv: bool = True, **_: Any) -> Any:
    """The shorter vectors are eigenvectors of a product, and the longer ones follow."""
    values, is_wide = values_of(z, torch.linalg.svdvals(as_blocks(z))), z.shape[-2] < z.shape[-1]
    if not (compute_uv and z.numel()):
        return unknown(z), values, unknown(z)
    with _disable_current_modes():
        u, own_values, vh = op(z, full_matrices)
        v = vh.mH.resolve_conj()
        own_shorter, own_longer = (u, v) if is_wide else (v, u)
    tall = with_roundings_of_one((z.mH if is_wide else z) / own_values[..., :1, None] / NORMS_OF_SVD_ERROR)
    tall = tall * NORMS_OF_SVD_ERROR
    shorter = eigenvectors(tall.mH @ tall, own_shorter)
    images = tall @ shorter
    lengths = lengths_of(images)
    longer = images / lengths
    # A backward takes a cotangent's parts within their span and beyond it separately, and each has its own errors.
    within, again = (longer @ (longer.mH @ images) / lengths for _ in range(2))
    phases = any_phases(shorter)
    shorter, longer = shorter * phases, with_roundings_of_one(longer + (within - again)) * phases
    if own_longer.shape != longer.shape:
        longer = completed(longer, own_longer)
    return (shorter, values, longer.mH) if is_wide else (longer, values, shorter.mH)


@formula("linalg_qr")
def qr(op: Any, z: Tensor, mode: str = "reduced") -> Any:
    """Of each pair of real vectors only the first is read, since the two have separate signs."""
    blocks, triangle = op(as_blocks(z))
    q, r = from_blocks(blocks), from_blocks(triangle.mT).mH
    phases = any_phases(q)
    q, r = q * phases, r * phases.mH
    if mode != "complete" or z.shape[-2] <= z.shape[-1]:
        return unknown(z) if mode == "r" else q, r
    with _disable_current_modes():
        own_square = op(z, mode)[0]
    return completed(q, own_square), torch.cat([r, r.new_zeros(z[..., z.shape[-1] :, :].shape)], -2)
