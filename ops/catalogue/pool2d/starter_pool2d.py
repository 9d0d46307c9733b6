import numpy as np
from starter_helpers import _crop_image, _pad_image, _taps


def max_pool2d(x: np.ndarray, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> np.ndarray:
    return np.max(_taps(_pad_image(x, padding, -np.inf), kernel, stride or kernel, [1, 1]), axis=0)


def max_pool2d_grad(
    x: np.ndarray,
    out: np.ndarray,
    d_out: np.ndarray,
    *,
    kernel: list[int],
    stride: list[int] | None,
    padding: list[int],
) -> np.ndarray:
    padded = _pad_image(x, padding, -np.inf)
    winner = np.argmax(_taps(padded, kernel, stride or kernel, [1, 1]), axis=0)
    d_padded = np.zeros_like(padded)
    for place, d_tap in enumerate(_taps(d_padded, kernel, stride or kernel, [1, 1])):
        d_tap += np.where(winner == place, d_out, 0)
    return _crop_image(d_padded, padding)


def avg_pool2d(x: np.ndarray, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> np.ndarray:
    return np.mean(_taps(_pad_image(x, padding), kernel, stride or kernel, [1, 1]), axis=0)


def avg_pool2d_grad(
    x: np.ndarray,
    out: np.ndarray,
    d_out: np.ndarray,
    *,
    kernel: list[int],
    stride: list[int] | None,
    padding: list[int],
) -> np.ndarray:
    d_padded = np.zeros_like(_pad_image(x, padding))
    for d_tap in _taps(d_padded, kernel, stride or kernel, [1, 1]):
        d_tap += d_out / (kernel[0] * kernel[1])
    return _crop_image(d_padded, padding)
