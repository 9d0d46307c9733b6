import numpy as np
from starter_helpers import _log_softmax


def cross_entropy(x: np.ndarray, label: np.ndarray, *, ignore_index: int, reduction: str) -> np.ndarray:
    (rows,) = np.nonzero(label != ignore_index)
    loss = np.zeros(label.shape, x.dtype)
    loss[rows] = -_log_softmax(x, 1)[rows, label[rows]]
    return np.asarray(loss if reduction == "none" else np.mean(loss[rows]) if reduction == "mean" else np.sum(loss))


def cross_entropy_grad(
    x: np.ndarray, label: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, ignore_index: int, reduction: str
) -> tuple:
    (rows,) = np.nonzero(label != ignore_index)
    d_x = np.zeros(x.shape, x.dtype)
    d_x[rows] = np.exp(_log_softmax(x[rows], 1))
    d_x[rows, label[rows]] -= 1
    d_x *= d_out[..., None]
    return d_x / max(len(rows), 1) if reduction == "mean" else d_x, None
