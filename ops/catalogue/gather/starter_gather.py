import numpy as np


def gather(x: np.ndarray, index: np.ndarray, *, axis: int) -> np.ndarray:
    return np.take(x, index, axis)


def gather_grad(x: np.ndarray, index: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axis: int) -> tuple:
    d_x = np.zeros(x.shape, x.dtype)
    place: tuple = (slice(None),) * (axis % x.ndim) + (index,)
    np.add.at(d_x, place, d_out)  # `+=` would count a repeated index once
    return d_x, None
