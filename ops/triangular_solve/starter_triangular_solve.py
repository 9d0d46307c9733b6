import numpy as np
from starter_helpers import _solve, _sum_to, _t


def _triangle(a: np.ndarray, upper: bool) -> np.ndarray:
    return np.triu(a) if upper else np.tril(a)


def triangular_solve(a: np.ndarray, b: np.ndarray, *, upper: bool) -> np.ndarray:
    return _solve(_triangle(a, upper), b)


def triangular_solve_grad(a: np.ndarray, b: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, upper: bool) -> tuple:
    d_b = _solve(_t(_triangle(a, upper)), d_out)
    return _sum_to(_triangle(-d_b @ _t(out), upper), a.shape), _sum_to(d_b, b.shape)
