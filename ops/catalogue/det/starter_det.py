import numpy as np


def det(x: np.ndarray) -> np.ndarray:
    return np.linalg.det(x)


def det_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    # The cofactor matrix, from the SVD: det(x) x^-T would fail where x is singular.
    u, s, vh = np.linalg.svd(x)
    others = np.prod(np.where(np.eye(x.shape[-1], dtype=bool), 1, s[..., None, :]), axis=-1)
    sign = np.sign(np.linalg.det(u @ vh))
    return (d_out * sign)[..., None, None] * (u * others[..., None, :]) @ vh
