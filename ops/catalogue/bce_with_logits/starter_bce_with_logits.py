import numpy as np
from starter_helpers import _reduce_loss, _sigmoid


def bce_with_logits(x: np.ndarray, label: np.ndarray, *, reduction: str) -> np.ndarray:
    return _reduce_loss(np.maximum(x, 0) - x * label + np.log1p(np.exp(-np.abs(x))), reduction)


def bce_with_logits_grad(
    x: np.ndarray, label: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, reduction: str
) -> tuple:
    d_x = d_out * (_sigmoid(x) - label)
    return d_x / x.size if reduction == "mean" else d_x, None
