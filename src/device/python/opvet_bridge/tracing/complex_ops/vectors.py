"""The vectors of complex decompositions. A kernel may give each of them any phase."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..rules import OWN_NAMESPACE, rule
from .formulas import formula
from .matrices import as_blocks, from_blocks, once_each, unknown, with_real_diagonal

# Each doubles the order to which the vectors are right, so two give the third derivative.
STEPS_OF_REFINEMENT = 2

LIBRARY = torch.library.Library(OWN_NAMESPACE, "FRAGMENT")
LIBRARY.define("free_angle(Tensor angles) -> Tensor")
LIBRARY.impl("free_angle", torch.clone, "CompositeExplicitAutograd")
rule("free_angle")(lambda _call, angles: angles.apply("prim.free_angle"))


def with_roundings_of_one(z: Tensor) -> Tensor:
    """For a tensor of norm 1. A kernel errs by roundings of that, also in its small entries and parts."""
    return (z + (2 + 2j)) - (2 + 2j)


def any_phases(columns: Tensor) -> Tensor:
    """A row with one for each column."""
    angles = getattr(torch.ops, OWN_NAMESPACE).free_angle(torch.zeros_like(columns.real[..., :1, :]))
    return with_roundings_of_one(torch.complex(angles.cos(), angles.sin()))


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
    values = once_each(torch.linalg.eigvalsh(as_blocks(with_real_diagonal(z)), triangle))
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
    """The shorter vectors are eigenvectors of a product, and the longer ones follow. Further vectors stay unknown."""
    values, is_wide = once_each(torch.linalg.svdvals(as_blocks(z))), z.shape[-2] < z.shape[-1]
    if not (compute_uv and z.numel()):
        return unknown(z), values, unknown(z)
    with _disable_current_modes():
        u, own_values, vh = op(z)
        own_vectors = u if is_wide else vh.mH.resolve_conj()
    tall = with_roundings_of_one((z.mH if is_wide else z) / own_values[..., :1, None])
    shorter = eigenvectors(tall.mH @ tall, own_vectors)
    images = tall @ shorter
    lengths = (images.real * images.real + images.imag * images.imag).sum(-2, keepdim=True).sqrt()
    longer = images / lengths
    # A backward takes a cotangent's parts within their span and beyond it separately, and each has its own errors.
    within, again = (longer @ (longer.mH @ images) / lengths for _ in range(2))
    phases = any_phases(shorter)
    shorter, longer = shorter * phases, with_roundings_of_one(longer + (within - again)) * phases
    return (shorter, values, longer.mH) if is_wide else (longer, values, shorter.mH)


@formula("linalg_qr")
def qr(op: Any, z: Tensor, mode: str = "reduced") -> Any:
    """Of each pair of real vectors only the first is read, since the two have separate signs."""
    if mode == "complete" and z.shape[-2] > z.shape[-1]:
        return NotImplemented
    blocks, triangle = op(as_blocks(z))
    q, r = from_blocks(blocks), from_blocks(triangle.mT).mH
    phases = any_phases(q)
    return unknown(z) if mode == "r" else q * phases, r * phases.mH
