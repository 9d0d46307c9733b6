import numpy as np
from starter_helpers import _sum_to


def _row_mean(x: np.ndarray) -> np.ndarray:
    return np.mean(x, axis=-1, keepdims=True)


def _rms(x: np.ndarray, eps: float) -> np.ndarray:
    return np.sqrt(_row_mean(x * x) + eps)


def layer_norm(x: np.ndarray, weight: np.ndarray | None, bias: np.ndarray | None, *, eps: float) -> np.ndarray:
    centred = x - _row_mean(x)
    out = centred / _rms(centred, eps)
    out = out if weight is None else out * weight
    return out if bias is None else out + bias


def layer_norm_grad(
    x: np.ndarray, weight: np.ndarray | None, bias: np.ndarray | None, out: np.ndarray, d_out: np.ndarray, *, eps: float
) -> tuple:
    centred = x - _row_mean(x)
    deviation = _rms(centred, eps)
    normed = centred / deviation
    d_normed = d_out if weight is None else d_out * weight
    d_x = (d_normed - _row_mean(d_normed) - normed * _row_mean(d_normed * normed)) / deviation
    d_weight = None if weight is None else _sum_to(d_out * normed, weight.shape)
    return d_x, d_weight, None if bias is None else _sum_to(d_out, bias.shape)


def rms_norm(x: np.ndarray, weight: np.ndarray | None, *, eps: float) -> np.ndarray:
    normed = x / _rms(x, eps)
    return normed if weight is None else normed * weight


def rms_norm_grad(x: np.ndarray, weight: np.ndarray | None, out: np.ndarray, d_out: np.ndarray, *, eps: float) -> tuple:
    rms = _rms(x, eps)
    normed = x / rms
    d_normed = d_out if weight is None else d_out * weight
    d_x = (d_normed - normed * _row_mean(d_normed * normed)) / rms
    return d_x, None if weight is None else _sum_to(d_out * normed, weight.shape)
