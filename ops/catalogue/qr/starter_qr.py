import numpy as np
from starter_helpers import _t


def qr(x: np.ndarray) -> tuple:
    return tuple(np.linalg.qr(x))


def qr_grad(x: np.ndarray, q: np.ndarray, r: np.ndarray, d_q: np.ndarray, d_r: np.ndarray) -> np.ndarray:
    # The first k columns of x decide q. The rest of r, in a wide matrix, is q^T times the rest of x.
    k = q.shape[-1]
    d_q = d_q + x[..., k:] @ _t(d_r[..., k:])
    product = r[..., :k] @ _t(d_r[..., :k]) - _t(d_q) @ q
    mirrored = np.tril(product) + _t(np.tril(product, -1))
    d_first = _t(np.linalg.solve(r[..., :k], _t(d_q + q @ mirrored)))
    return np.concatenate([d_first, q @ d_r[..., k:]], axis=-1)
