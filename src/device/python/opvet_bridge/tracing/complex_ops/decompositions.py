"""The rules of complex decompositions, whose vectors start from PyTorch's own."""

from typing import Any

import numpy as np
import torch

from ...building import complex_vectors
from ...building.complex_values import Complex
from ...building.eigenpairs import OwnPairs, eigenpairs
from ...building.values import Value
from ..rules import KNOWN, Call, Rule


def arrays_of(*tensors: torch.Tensor) -> list[np.ndarray]:
    return [tensor.detach().resolve_conj().resolve_neg().cpu().numpy() for tensor in tensors]


def eigh(call: Call, pairs: Value, triangle: str = "L", compute_v: bool = True) -> Any:
    z, upper = Complex.of_pairs(pairs), triangle.upper() == "U"
    values = complex_vectors.eigenvalues(z, upper)
    if not (compute_v and pairs.count):
        return values, KNOWN
    return values, complex_vectors.eigenvectors(z, upper, *arrays_of(*call.real_results)).pairs()


def svd(call: Call, pairs: Value, full_matrices: bool = False, compute_uv: bool = True, **_: Any) -> Any:
    z = Complex.of_pairs(pairs)
    values = complex_vectors.singular_values(z)
    if not (compute_uv and pairs.count):
        return KNOWN, values, KNOWN
    own_u, own_values, own_vh = arrays_of(*call.real_results)
    u, vh = complex_vectors.singular_vectors(z, own_u, own_values, own_vh)
    return u.pairs(), values, vh.pairs()


def qr(call: Call, pairs: Value, mode: str = "reduced") -> Any:
    if not pairs.count:
        return KNOWN, KNOWN
    own_q = arrays_of(call.real_results[0])[0] if mode == "complete" else None
    q, r = complex_vectors.qr(Complex.of_pairs(pairs), own_q)
    return KNOWN if mode == "r" else q.pairs(), r.pairs()


def eig(call: Call, x: Value) -> Any:
    if not x.count:
        return KNOWN
    matrix = call.real_arguments[0].detach()
    has_vectors = len(call.real_results) > 1
    own = OwnPairs(*arrays_of(matrix, *(call.real_results if has_vectors else torch.linalg.eig(matrix))))
    return eigenpairs(x, own)[: len(call.real_results)]


DECOMPOSITIONS: dict[str, Rule] = {
    "_linalg_eigh": eigh,
    "_linalg_svd": svd,
    "linalg_qr": qr,
    **dict.fromkeys(("linalg_eig", "_linalg_eigvals", "linalg_eigvals"), eig),
}
