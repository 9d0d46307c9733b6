import numpy as np


def cumsum(x: np.ndarray, *, axis: int) -> np.ndarray:
    return np.cumsum(x, axis)


def cumsum_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axis: int) -> np.ndarray:
    return np.flip(np.cumsum(np.flip(d_out, axis), axis), axis)
