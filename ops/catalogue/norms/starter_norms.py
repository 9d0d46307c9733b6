import numpy as np
from starter_helpers import _sum_to


def _row_mean(x: np.ndarray) -> np.ndarray:
    return np.mean(x, axis=-1, keepdims=True)


def _row_unit(x: np.ndarray, eps: float) -> np.ndarray:
    """A power of two near each row's largest entry. In this unit, no sum or square overflows."""
    largest = np.max(np.abs(x), axis=-1, keepdims=True, initial=eps**0.5, where=np.isfinite(x))
    return np.ldexp(np.ones_like(largest), np.frexp(largest)[1] - 1)


def _normalise(x: np.ndarray, eps: float, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """The rows divided by their root mean square, and that divisor."""
    unit = _row_unit(x, eps)
    scaled = x / unit - _row_mean(x / unit) if centre else x / unit
    rms = np.hypot(np.sqrt(_row_mean(scaled * scaled)), eps**0.5 / unit)
    return scaled / rms, rms * unit


def layer_norm(x: np.ndarray, weight: np.ndarray | None, bias: np.ndarray | None, *, eps: float) -> np.ndarray:
    out, _ = _normalise(x, eps, centre=True)
    out = out if weight is None else out * weight
    return out if bias is None else out + bias


def layer_norm_grad(
    x: np.ndarray, weight: np.ndarray | None, bias: np.ndarray | None, out: np.ndarray, d_out: np.ndarray, *, eps: float
) -> tuple:
    normed, deviation = _normalise(x, eps, centre=True)
    d_normed = d_out if weight is None else d_out * weight
    d_x = (d_normed - _row_mean(d_normed) - normed * _row_mean(d_normed * normed)) / deviation
    d_weight = None if weight is None else _sum_to(d_out * normed, weight.shape)
    return d_x, d_weight, None if bias is None else _sum_to(d_out, bias.shape)


def rms_norm(x: np.ndarray, weight: np.ndarray | None, *, eps: float) -> np.ndarray:
    normed, _ = _normalise(x, eps, centre=False)
    return normed if weight is None else normed * weight


def rms_norm_grad(x: np.ndarray, weight: np.ndarray | None, out: np.ndarray, d_out: np.ndarray, *, eps: float) -> tuple:
    normed, rms = _normalise(x, eps, centre=False)
    d_normed = d_out if weight is None else d_out * weight
    d_x = (d_normed - normed * _row_mean(d_normed * normed)) / rms
    return d_x, None if weight is None else _sum_to(d_out * normed, weight.shape)
