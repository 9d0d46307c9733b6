import numpy as np
from starter_helpers import _sum_to


def reshape(x: np.ndarray, *, shape: list[int]) -> np.ndarray:
    return x.reshape(shape)


def reshape_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, shape: list[int]) -> np.ndarray:
    return d_out.reshape(x.shape)


def transpose(x: np.ndarray, *, perm: list[int] | None) -> np.ndarray:
    return np.transpose(x, perm)


def transpose_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, perm: list[int] | None) -> np.ndarray:
    return d_out.T if perm is None else np.moveaxis(d_out, range(x.ndim), perm)


def _window(x: np.ndarray, axes: list[int], starts: list[int], ends: list[int]) -> tuple:
    window: list = [np.s_[:]] * x.ndim
    for axis, start, end in zip(axes, starts, ends):
        window[axis] = np.s_[start:end]
    return tuple(window)


def slice(x: np.ndarray, *, axes: list[int], starts: list[int], ends: list[int]) -> np.ndarray:
    return x[_window(x, axes, starts, ends)]


def slice_grad(
    x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axes: list[int], starts: list[int], ends: list[int]
) -> np.ndarray:
    d_x = np.zeros(x.shape, x.dtype)
    d_x[_window(x, axes, starts, ends)] = d_out
    return d_x


def concat(x: np.ndarray, y: np.ndarray, *, axis: int) -> np.ndarray:
    return np.concatenate([x, y], axis)


def concat_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, axis: int) -> tuple:
    return tuple(np.split(d_out, [x.shape[axis]], axis))


def where(condition: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(condition, x, y)


def where_grad(condition: np.ndarray, x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    return None, _sum_to(np.where(condition, d_out, 0), x.shape), _sum_to(np.where(condition, 0, d_out), y.shape)


def cast(x: np.ndarray, *, to: str) -> np.ndarray:
    if to == "bfloat16":
        raise NotImplementedError("NumPy alone has no bfloat16")
    return x.astype(to)


def cast_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, to: str) -> np.ndarray:
    return d_out.astype(x.dtype)


def diag_embed(x: np.ndarray) -> np.ndarray:
    return np.where(np.eye(x.shape[-1], dtype=bool), x[..., None], 0)


def diag_embed_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return np.diagonal(d_out, axis1=-2, axis2=-1)
