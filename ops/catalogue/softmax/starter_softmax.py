import numpy as np
from starter_helpers import _log_softmax


def softmax(x: np.ndarray, *, axis: int) -> np.ndarray:
    # Subtracting the largest entry keeps exp from overflowing.
    weights = np.exp(x - np.max(x, axis, keepdims=True, initial=-np.inf))
    return weights / np.sum(weights, axis, keepdims=True)


def softmax_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axis: int) -> np.ndarray:
    return out * (d_out - np.sum(d_out * out, axis, keepdims=True))


def log_softmax(x: np.ndarray, *, axis: int) -> np.ndarray:
    return _log_softmax(x, axis)


def log_softmax_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axis: int) -> np.ndarray:
    return d_out - np.exp(out) * np.sum(d_out, axis, keepdims=True)
