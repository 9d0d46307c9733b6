"""What the starter kernels share. `opvet init` copies an op's two functions, and the "_" functions that they call."""

import numpy as np


def _sum_to(gradient: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undoes broadcasting: sums over the axes that it added or stretched."""
    added = gradient.ndim - len(shape)
    stretched = [added + axis for axis, size in enumerate(shape) if size == 1]
    return np.sum(gradient, axis=(*range(added), *stretched)).reshape(shape)


def _t(matrices: np.ndarray) -> np.ndarray:
    return np.swapaxes(matrices, -1, -2)


def _solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """With ndmin, NumPy 1 too takes b for matrices."""
    return np.linalg.solve(a, np.array(b, ndmin=a.ndim))


def _substitute(a: np.ndarray, b: np.ndarray, upper: bool) -> np.ndarray:
    """Solves with one triangle of a. A general solver would swap rows, and lose the digits of small entries."""
    out = np.zeros(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], b.dtype)
    for i in reversed(range(a.shape[-1])) if upper else range(a.shape[-1]):
        row, known = slice(i, i + 1), slice(i + 1, None) if upper else slice(i)
        out[..., row, :] = (b[..., row, :] - a[..., row, known] @ out[..., known, :]) / a[..., row, row]
    return out


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, with 0 / 0 = 0."""
    return a / np.where(a == 0, np.ones_like(b), b)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    """Takes exp only of what is not positive, so that it cannot overflow."""
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def _log_softmax(x: np.ndarray, axis: int | tuple[int, ...] | None) -> np.ndarray:
    """Subtracts the largest entry first, so that exp cannot overflow."""
    shifted = x - np.max(x, axis=axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))


def _reduce_loss(loss: np.ndarray, reduction: str) -> np.ndarray:
    return loss if reduction == "none" else np.mean(loss) if reduction == "mean" else np.sum(loss)


def _pad_image(x: np.ndarray, padding: list[int], value: float = 0) -> np.ndarray:
    return np.pad(x, [(0, 0), (0, 0), (padding[0],) * 2, (padding[1],) * 2], constant_values=value)


def _crop_image(x: np.ndarray, padding: list[int]) -> np.ndarray:
    return x[:, :, padding[0] : x.shape[2] - padding[0], padding[1] : x.shape[3] - padding[1]]


def _taps(padded: np.ndarray, kernel: list[int], stride: list[int], dilation: list[int]) -> list[np.ndarray]:
    """For each place in the window, row by row, a view of what lies there in every window."""
    height, width = (padded.shape[2 + axis] - dilation[axis] * (kernel[axis] - 1) for axis in (0, 1))
    corners = [(i * dilation[0], j * dilation[1]) for i, j in np.ndindex(*kernel)]
    return [padded[:, :, top : top + height : stride[0], left : left + width : stride[1]] for top, left in corners]
