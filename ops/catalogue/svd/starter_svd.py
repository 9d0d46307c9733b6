import numpy as np
from starter_helpers import _divide, _t


def svd(x: np.ndarray, *, full_matrices: bool) -> tuple:
    return tuple(np.linalg.svd(x, full_matrices=full_matrices))


def svd_grad(
    x: np.ndarray,
    u: np.ndarray,
    s: np.ndarray,
    vh: np.ndarray,
    d_u: np.ndarray,
    d_s: np.ndarray,
    d_vh: np.ndarray,
    *,
    full_matrices: bool,
) -> np.ndarray:
    k = s.shape[-1]  # the extra vectors of full_matrices have no gradient
    u, d_u, vh, d_vh = u[..., :k], d_u[..., :k], vh[..., :k, :], d_vh[..., :k, :]
    s_row, s_column = s[..., None, :], s[..., :, None]

    # Vectors turn into each other.
    turn_u, turn_v = _t(u) @ d_u, vh @ _t(d_vh)
    skew_u, skew_v = turn_u - _t(turn_u), turn_v - _t(turn_v)
    middle = (_divide(skew_u + skew_v, s_row - s_column) + _divide(skew_u - skew_v, s_row + s_column)) / 2
    d_x = (u * d_s[..., None, :] + u @ middle) @ vh

    # On the longer side, they also turn out of their span.
    if x.shape[-2] > k:
        d_x += _divide(d_u - u @ turn_u, s_row) @ vh
    if x.shape[-1] > k:
        d_x += u @ _divide(d_vh - _t(turn_v) @ vh, s_column)
    return d_x
