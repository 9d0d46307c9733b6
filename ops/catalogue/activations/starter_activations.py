import math

import numpy as np
from starter_helpers import _sigmoid


def relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def relu_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return np.where(x <= 0, 0, d_out)


def silu(x: np.ndarray) -> np.ndarray:
    return x * _sigmoid(x)


def silu_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out * _sigmoid(x) * (1 + x * _sigmoid(-x))


def softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(x, 0)


def softplus_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out * _sigmoid(x)


def _normal_cdf(x: np.ndarray) -> np.ndarray:
    return np.vectorize(math.erfc, otypes=[x.dtype])(-x / math.sqrt(2)) / 2


def _gelu_logit(x: np.ndarray) -> np.ndarray:
    """2u, since (1 + tanh u) / 2 = sigmoid(2u)."""
    return math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)


def gelu(x: np.ndarray, *, approximate: str) -> np.ndarray:
    return x * (_sigmoid(_gelu_logit(x)) if approximate == "tanh" else _normal_cdf(x))


def gelu_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray, *, approximate: str) -> np.ndarray:
    x = np.clip(x, -40, 40)  # the slope is 0 or 1 beyond, and powers of x would overflow
    if approximate == "none":
        return d_out * (_normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi))
    logit = _gelu_logit(x)
    slope = math.sqrt(8 / math.pi) * (1 + 3 * 0.044715 * x * x)
    return d_out * _sigmoid(logit) * (1 + x * slope * _sigmoid(-logit))
