import numpy as np
from starter_helpers import _sum_to, _t


def _operands(x: np.ndarray, y: np.ndarray, transpose_x: bool, transpose_y: bool) -> tuple:
    """Both as matrices: a vector x is a row and a vector y a column, until they are transposed."""
    a = x[None, :] if x.ndim == 1 else x
    b = y[:, None] if y.ndim == 1 else y
    return _t(a) if transpose_x else a, _t(b) if transpose_y else b


def matmul(x: np.ndarray, y: np.ndarray, *, transpose_x: bool, transpose_y: bool) -> np.ndarray:
    a, b = _operands(x, y, transpose_x, transpose_y)
    return (a if transpose_x else x) @ (b if transpose_y else y)


def matmul_grad(
    x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, transpose_x: bool, transpose_y: bool
) -> tuple:
    a, b = _operands(x, y, transpose_x, transpose_y)
    d_out = d_out.reshape(*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    d_a = _sum_to(d_out @ _t(b), a.shape)
    d_b = _sum_to(_t(a) @ d_out, b.shape)
    return (_t(d_a) if transpose_x else d_a).reshape(x.shape), (_t(d_b) if transpose_y else d_b).reshape(y.shape)
