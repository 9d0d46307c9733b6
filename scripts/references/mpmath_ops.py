"""The ops of specs/extremes.json by their textbook formulas, on NumPy arrays of mpmath numbers."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

mpmath.mp.dps = 700  # 1 + 1e-600 keeps a hundred digits, so no formula needs care

exp, log, sqrt, tanh, to_mpmath = (
    np.frompyfunc(function, 1, 1) for function in (mpmath.exp, mpmath.log, mpmath.sqrt, mpmath.tanh, mpmath.mpf)
)
# Beyond ±100, erf is 1 to thousands of digits.
erf = np.frompyfunc(lambda x: mpmath.erf(x) if abs(x) < 100 else mpmath.sign(x), 1, 1)


def gelu(x: Array, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return x * (1 + tanh((x + x**3 * mpmath.mpf("0.044715")) * mpmath.sqrt(2 / mpmath.pi))) / 2
    return x * (1 + erf(x / mpmath.sqrt(2))) / 2


def softmax(x: Array) -> Array:
    return exp(x) / exp(x).sum(-1, keepdims=True)


def rms_norm(x: Array, eps: float = 1e-6) -> Array:
    return x / sqrt((x * x).sum(-1, keepdims=True) / x.shape[-1] + eps)


def bce_loss(x: Array, label: Array, reduction: str) -> Array:
    assert reduction == "none"
    return -(label * np.maximum(log(x), -100) + (1 - label) * np.maximum(log(1 - x), -100))


def bce_with_logits(x: Array, label: Array, reduction: str) -> Array:
    assert reduction == "none"
    return label * log(1 + exp(-x)) + (1 - label) * log(1 + exp(x))


def cross_entropy(x: Array, label: Array, reduction: str) -> Array:
    assert reduction == "none"
    return -log(softmax(x))[np.arange(len(x)), label]


def each_matrix(function: Callable[[Any], tuple[Any, ...]], x: Array) -> tuple[Array, ...]:
    """The results of `function` for a batch of matrices, stacked."""
    results = [function(mpmath.matrix(matrix.tolist())) for matrix in x]
    return tuple(np.array([np.array(part.tolist()) for part in parts]) for parts in zip(*results, strict=True))


def inv(x: Array) -> Array:
    return each_matrix(lambda matrix: (matrix**-1,), x)[0]


def svd(x: Array) -> tuple[Array, ...]:
    u, s, vh = each_matrix(mpmath.svd_r, x)
    return u, s[..., 0], vh


def eigh(x: Array) -> tuple[Array, ...]:
    w, v = each_matrix(mpmath.eigsy, x)
    return w[..., 0], v


OPS: dict[str, Callable[..., Any]] = {
    "exp": exp,
    "log": log,
    "sqrt": sqrt,
    "tanh": tanh,
    "div": np.divide,
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "silu": lambda x: x / (1 + exp(-x)),
    "softplus": lambda x: log(1 + exp(x)),
    "gelu": gelu,
    "sum": lambda x, axes: x.sum(tuple(axes)),
    "mean": lambda x, axes: x.mean(tuple(axes)),
    "cumsum": lambda x: x.cumsum(-1),
    "logsumexp": lambda x, axes: log(exp(x).sum(tuple(axes))),
    "softmax": softmax,
    "log_softmax": lambda x: log(softmax(x)),
    "layer_norm": lambda x: rms_norm(x - x.sum(-1, keepdims=True) / x.shape[-1], eps=1e-5),
    "rms_norm": rms_norm,
    "bce_loss": bce_loss,
    "bce_with_logits": bce_with_logits,
    "cross_entropy": cross_entropy,
    "attention": lambda q, k, v: softmax(q @ k.T / mpmath.sqrt(q.shape[-1])) @ v,
    "matmul": np.matmul,
    "cholesky_solve": lambda x, y: inv(np.tril(y) @ np.tril(y).swapaxes(-1, -2)) @ x,
    "triangular_solve": lambda a, b: inv(np.tril(a)) @ b,
    "solve": lambda a, b: inv(a) @ b,
    "inv": inv,
    "det": lambda x: np.array([mpmath.det(mpmath.matrix(matrix.tolist())) for matrix in x]),
    "cholesky": lambda x: each_matrix(lambda matrix: (mpmath.cholesky(matrix),), x)[0],
    "qr": lambda x: each_matrix(mpmath.qr, x),
    "eigh": eigh,
    "svd": svd,
}
