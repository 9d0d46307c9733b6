import numpy as np
from starter_helpers import _reduce_loss


def bce_loss(x: np.ndarray, label: np.ndarray, weight: np.ndarray | None, *, reduction: str) -> np.ndarray:
    loss = -(label * np.maximum(np.log(x), -100) + (1 - label) * np.maximum(np.log1p(-x), -100))
    return _reduce_loss(loss if weight is None else loss * weight, reduction)


def bce_loss_grad(
    x: np.ndarray, label: np.ndarray, weight: np.ndarray | None, out: np.ndarray, d_out: np.ndarray, *, reduction: str
) -> tuple:
    d_x = d_out * (x - label) / np.maximum(x * (1 - x), 1e-12)
    d_x = d_x if weight is None else d_x * weight
    return d_x / x.size if reduction == "mean" else d_x, None, None
