import numpy as np
from starter_helpers import _log_softmax


def _axes(axes: list[int] | None) -> tuple[int, ...] | None:
    return None if axes is None else tuple(axes)


def _drop_axes(reduced: np.ndarray, axes: list[int] | None, keepdims: bool) -> np.ndarray:
    return reduced if keepdims else np.squeeze(reduced, _axes(axes))


def _spread(reduced: np.ndarray, x: np.ndarray, axes: list[int] | None, keepdims: bool) -> np.ndarray:
    """Repeats each reduced value over the entries of x that made it."""
    return np.broadcast_to(reduced if keepdims or axes is None else np.expand_dims(reduced, tuple(axes)), x.shape)


def sum(x: np.ndarray, *, axes: list[int] | None, keepdims: bool) -> np.ndarray:
    return _drop_axes(np.sum(x, axis=_axes(axes), keepdims=True), axes, keepdims)


def sum_grad(
    x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axes: list[int] | None, keepdims: bool
) -> np.ndarray:
    return _spread(d_out, x, axes, keepdims)


def mean(x: np.ndarray, *, axes: list[int] | None, keepdims: bool) -> np.ndarray:
    return _drop_axes(np.mean(x, axis=_axes(axes), keepdims=True), axes, keepdims)


def mean_grad(
    x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axes: list[int] | None, keepdims: bool
) -> np.ndarray:
    return _spread(d_out, x, axes, keepdims) * (out.size / (x.size or 1))


def max(x: np.ndarray, *, axes: list[int] | None, keepdims: bool) -> np.ndarray:
    return _drop_axes(np.max(x, axis=_axes(axes), keepdims=True), axes, keepdims)


def max_grad(
    x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axes: list[int] | None, keepdims: bool
) -> np.ndarray:
    largest = (x == _spread(out, x, axes, keepdims)).astype(x.dtype)
    ties = np.sum(largest, axis=_axes(axes), keepdims=True)
    return _spread(d_out, x, axes, keepdims) * largest / ties


def logsumexp(x: np.ndarray, *, axes: list[int] | None, keepdims: bool) -> np.ndarray:
    shift = np.max(x, axis=_axes(axes), keepdims=True, initial=-np.inf)
    shift = np.nan_to_num(shift, posinf=0, neginf=0)
    out = shift + np.log(np.sum(np.exp(x - shift), axis=_axes(axes), keepdims=True))
    return _drop_axes(out, axes, keepdims)


def logsumexp_grad(
    x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axes: list[int] | None, keepdims: bool
) -> np.ndarray:
    return _spread(d_out, x, axes, keepdims) * np.exp(_log_softmax(x, _axes(axes)))
