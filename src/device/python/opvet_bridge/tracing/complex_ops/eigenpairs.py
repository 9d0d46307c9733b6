"""The eigenvalues and eigenvectors of any square matrix. A kernel may give them in any order."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from . import own_ops
from .formulas import formula
from .vectors import (
    STEPS_OF_REFINEMENT,
    lengths_of,
    phases_of,
    with_roundings_of_one,
    without_gradient,
    zero_for_each,
)

# A kernel errs by roundings of so many times the matrix's Frobenius norm. LAPACK takes about half of what that allows.
NORMS_OF_ERROR = 2
# Two values are not told apart within so many epsilons, times their conditions. That is twice their allowed errors.
EPSILONS_OF_CLUSTER = 16
# LAPACK scales by powers of two, so it leaves a matrix that is this far from balance as it is.
LEAST_IMBALANCE = 2
STEPS_OF_BALANCING = 32  # each about halves the exponent of what is left


def scales_of_errors(x: Tensor) -> Tensor:
    """For each entry. A kernel may first give each row the norm of its column, and err by the norm of that matrix."""
    sizes = x.to(torch.complex128).abs()
    ratios = torch.ones_like(sizes)
    for _ in range(STEPS_OF_BALANCING):
        rows, columns = (torch.linalg.vector_norm(sizes / ratios, dim=axis) for axis in (-1, -2))
        factors = (rows / columns).where((rows > 0) & (columns > 0), 1) ** 0.25
        ratios = ratios * factors[..., None] / factors[..., None, :]
    plain, balanced = (torch.linalg.matrix_norm(one, keepdim=True) for one in (sizes, sizes / ratios))
    return NORMS_OF_ERROR * torch.maximum(plain, balanced * ratios / LEAST_IMBALANCE).masked_fill(plain == 0, 1)


class OwnPairs:
    """The reference's own results, which are constants."""

    def __init__(self, x: Tensor) -> None:
        values, self.right = torch.linalg.eig(x)
        self.epsilon = torch.finfo(values.dtype).eps
        identity = torch.eye(x.shape[-1], device=x.device, dtype=torch.bool)
        # The real values of a real matrix have real vectors.
        self.is_real = (values.imag == 0) & (not x.is_complex())
        scales = scales_of_errors(x)
        self.scale = scales[..., :1, :1].to(values.real.dtype)
        self.imbalance = (scales / self.scale).to(values.real.dtype)
        # The vectors of a defective matrix have no inverse. With this one, its allowed errors are just huge.
        self.right = self.right + self.epsilon * identity
        self.left = torch.linalg.inv(self.right.to(torch.complex128)).to(values.dtype)
        squares = (self.left.abs().double() ** 2 @ scales**2) * self.right.mT.abs() ** 2
        reach = EPSILONS_OF_CLUSTER * self.epsilon * squares.sum(-1, keepdim=True).sqrt()
        self.are_apart = (values[..., None] - values[..., None, :]).abs() > reach + reach.mT
        self.is_in_cluster = (~(self.are_apart | identity)).any(-2, keepdim=True)


def refined(matrix: Tensor, own: OwnPairs) -> tuple[Tensor, Tensor]:
    """A row of values, and the vectors, by Newton's steps on both sides."""
    left, right = own.left, own.right
    for step in range(STEPS_OF_REFINEMENT + 1):
        inner, overlaps = left @ matrix @ right, left @ right
        values = (inner.diagonal(0, -2, -1) / overlaps.diagonal(0, -2, -1))[..., None, :]
        if step < STEPS_OF_REFINEMENT:
            inverse_gaps = own.are_apart / (values - values.mT).where(own.are_apart, 1)
            left = left - ((inner - values.mT * overlaps) * inverse_gaps) @ left
            right = right + right @ ((inner - values * overlaps) * inverse_gaps)
    right = right / lengths_of(right)
    if not own.is_in_cluster.any():
        return values, right
    # The vectors of a cluster may be anything, and so may the gradients of its values.
    anything = with_roundings_of_one(torch.zeros_like(right)) * (own.is_in_cluster / own.epsilon).to(right.real.dtype)
    moved = (anything * (matrix @ anything)).sum(-2, keepdim=True)
    return values + (moved - without_gradient(moved)), right + anything


@formula("linalg_eig", "_linalg_eigvals", "linalg_eigvals")
def eig(op: Any, x: Tensor) -> Any:
    if not x.numel():
        return NotImplemented
    with _disable_current_modes():
        own = OwnPairs(x.detach())
    values, vectors = refined(with_roundings_of_one(x / own.scale / own.imbalance) * own.imbalance, own)
    angles = own_ops.free_angle(zero_for_each(vectors), own.is_real)
    order = own_ops.free_order(angles)

    def in_order(columns: Tensor) -> Tensor:
        return torch.complex(columns.real @ order, columns.imag @ order)

    values = in_order(values * own.scale)[..., 0, :]
    return values if len(op._schema.returns) == 1 else (values, in_order(vectors * phases_of(angles)))
