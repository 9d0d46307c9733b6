import numpy as np
from starter_helpers import _substitute, _sum_to, _t


def cholesky_solve(x: np.ndarray, y: np.ndarray, *, upper: bool) -> np.ndarray:
    lower = _t(y) if upper else y
    return _substitute(_t(lower), _substitute(lower, x, False), True)


def cholesky_solve_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, upper: bool) -> tuple:
    lower = np.tril(_t(y) if upper else y)
    d_x = cholesky_solve(d_out, y, upper=upper)
    d_lower = -np.tril(d_x @ (_t(out) @ lower) + out @ (_t(d_x) @ lower))
    return _sum_to(d_x, x.shape), _sum_to(_t(d_lower) if upper else d_lower, y.shape)
