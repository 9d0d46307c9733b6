"""Complex linear algebra by that of real matrices of twice the size, in which a + bi is the block [[a, −b], [b, a]].

Such matrices multiply and invert as the complex ones do."""

from typing import Any

import torch
from torch import Tensor

from .formulas import formula


def as_blocks(z: Tensor) -> Tensor:
    upper, lower = torch.stack([z.real, -z.imag], -1), torch.stack([z.imag, z.real], -1)
    return torch.stack([upper, lower], -3).flatten(-2).flatten(-3, -2)


def as_columns(z: Tensor) -> Tensor:
    """The first column of each block, which is enough of a right-hand side."""
    return torch.stack([z.real, z.imag], -2).flatten(-3, -2)


def from_columns(columns: Tensor) -> Tensor:
    return torch.complex(columns[..., ::2, :], columns[..., 1::2, :])


def from_blocks(blocks: Tensor) -> Tensor:
    return from_columns(blocks[..., ::2])


def unknown(like: Tensor) -> Tensor:
    """For a further result that no formula gives."""
    return like.new_empty(0)


def with_real_diagonal(z: Tensor) -> Tensor:
    """An op for Hermitian matrices does not read the imaginary parts there."""
    return torch.complex(z.real, z.imag.masked_fill(torch.eye(z.shape[-1], dtype=torch.bool, device=z.device), 0))


@formula("linalg_inv_ex")
def inverse(op: Any, z: Tensor, **_: Any) -> Any:
    blocks, status = op(as_blocks(z))
    return from_blocks(blocks), status


@formula("linalg_matrix_exp", "linalg_pinv")
def function_of_matrix(op: Any, z: Tensor, **options: Any) -> Tensor:
    return from_blocks(op(as_blocks(with_real_diagonal(z) if options.get("hermitian") else z), **options))


@formula("_linalg_solve_ex")
def solve(op: Any, a: Tensor, b: Tensor, left: bool = True, **_: Any) -> Any:
    are_vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    a, b = (a, b[..., None] if are_vectors else b) if left else (a.mT, b.mT)
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    columns, _, _, status = op(as_blocks(a), as_columns(b.expand(*batch, *b.shape[-2:])))
    x = from_columns(columns)
    return (x[..., 0] if are_vectors else x) if left else x.mT, unknown(a), unknown(a), status


@formula("linalg_solve_triangular")
def solve_triangular(
    op: Any, a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    if not left:
        return solve_triangular(op, a.mT, b.mT, upper=not upper, unitriangular=unitriangular).mT
    side = a.triu(1) if upper else a.tril(-1)
    if not unitriangular:  # the blocks of a diagonal of ones keep the matrix triangular
        diagonal = a.diagonal(0, -2, -1)[..., None]
        side, b = side / diagonal, b / diagonal
    return from_columns(op(as_blocks(side), as_columns(b), upper=upper, unitriangular=True))


@formula("triangular_solve")
def solve_and_copy(
    op: Any, b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    x = torch.linalg.solve_triangular(
        a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unitriangular
    )
    return x, a.expand(*x.shape[:-2], *a.shape[-2:])


@formula("linalg_cholesky_ex", "cholesky")
def cholesky(op: Any, z: Tensor, upper: bool = False, **_: Any) -> Any:
    blocks, status = torch.linalg.cholesky_ex(as_blocks(with_real_diagonal(z)), upper=upper)
    return (from_blocks(blocks), status) if len(op._schema.returns) > 1 else from_blocks(blocks)


@formula("cholesky_solve")
def cholesky_solve(op: Any, b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mH if upper else factor
    return torch.linalg.solve_triangular(lower.mH, torch.linalg.solve_triangular(lower, b, upper=False), upper=True)


@formula("cholesky_inverse")
def cholesky_inverse(op: Any, factor: Tensor, upper: bool = False) -> Tensor:
    return torch.cholesky_solve(torch.eye(factor.shape[-1], device=factor.device).to(factor.dtype), factor, upper)
