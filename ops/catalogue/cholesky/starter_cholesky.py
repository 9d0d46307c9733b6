import numpy as np
from starter_helpers import _t


def cholesky(x: np.ndarray, *, upper: bool) -> np.ndarray:
    lower = np.linalg.cholesky(x)
    return _t(lower) if upper else lower


def cholesky_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, upper: bool) -> np.ndarray:
    lower, d_lower = (_t(out), _t(d_out)) if upper else (out, d_out)
    # d_x = L^-T S L^-1, where S is half the lower triangle of L^T d_L, mirrored.
    product = _t(lower) @ np.tril(d_lower)
    middle = (np.tril(product) + _t(np.tril(product, -1))) / 2
    return np.linalg.solve(_t(lower), _t(np.linalg.solve(_t(lower), middle)))
