import numpy as np
from starter_helpers import _crop_image, _pad_image, _t, _taps


def _columns(taps: list[np.ndarray], groups: int) -> np.ndarray:
    """[N, groups, the entries of a window, windows], so that the convolution is a matrix product."""
    batch, channels, height, width = taps[0].shape
    return np.stack(taps, axis=2).reshape(batch, groups, channels // groups * len(taps), height * width)


def conv2d(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray | None,
    *,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> np.ndarray:
    taps = _taps(_pad_image(x, padding), list(weight.shape[2:]), stride, dilation)
    columns = _columns(taps, groups)
    filters = weight.reshape(groups, len(weight) // groups, columns.shape[2])
    out = (filters @ columns).reshape(len(x), len(weight), *taps[0].shape[2:])
    return out if bias is None else out + bias[:, None, None]


def conv2d_grad(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray | None,
    out: np.ndarray,
    d_out: np.ndarray,
    *,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> tuple:
    padded = _pad_image(x, padding)
    columns = _columns(_taps(padded, list(weight.shape[2:]), stride, dilation), groups)
    filters = weight.reshape(groups, len(weight) // groups, columns.shape[2])
    d_product = d_out.reshape(len(x), groups, len(weight) // groups, columns.shape[3])
    d_weight = np.sum(d_product @ _t(columns), axis=0).reshape(weight.shape)

    d_padded = np.zeros_like(padded)
    d_taps = _taps(d_padded, list(weight.shape[2:]), stride, dilation)
    d_columns = (_t(filters) @ d_product).reshape(*x.shape[:2], len(d_taps), *out.shape[2:])
    for place, d_tap in enumerate(d_taps):
        d_tap += d_columns[:, :, place]
    return _crop_image(d_padded, padding), d_weight, None if bias is None else np.sum(d_out, axis=(0, 2, 3))
