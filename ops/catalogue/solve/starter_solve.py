import numpy as np
from starter_helpers import _solve, _sum_to, _t


def solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _solve(a, b)


def solve_grad(a: np.ndarray, b: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    d_b = _solve(_t(a), d_out)
    return _sum_to(-d_b @ _t(out), a.shape), _sum_to(d_b, b.shape)


def inv(x: np.ndarray) -> np.ndarray:
    return np.linalg.inv(x)


def inv_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return -_t(out) @ d_out @ _t(out)
