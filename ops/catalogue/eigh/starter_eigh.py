import numpy as np
from starter_helpers import _divide, _t


def eigh(x: np.ndarray) -> tuple:
    return tuple(np.linalg.eigh(x))


def eigh_grad(x: np.ndarray, w: np.ndarray, v: np.ndarray, d_w: np.ndarray, d_v: np.ndarray) -> np.ndarray:
    turn = _t(v) @ d_v
    gaps = w[..., None, :] - w[..., :, None]
    return (v * d_w[..., None, :] + v @ _divide(turn - _t(turn), 2 * gaps)) @ _t(v)
