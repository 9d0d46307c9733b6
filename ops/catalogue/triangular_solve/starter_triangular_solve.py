import numpy as np
from starter_helpers import _substitute, _sum_to, _t


def triangular_solve(a: np.ndarray, b: np.ndarray, *, upper: bool) -> np.ndarray:
    return _substitute(a, b, upper)


def triangular_solve_grad(a: np.ndarray, b: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, upper: bool) -> tuple:
    d_b = _substitute(_t(a), d_out, not upper)
    d_a = -d_b @ _t(out)
    return _sum_to(np.triu(d_a) if upper else np.tril(d_a), a.shape), _sum_to(d_b, b.shape)
