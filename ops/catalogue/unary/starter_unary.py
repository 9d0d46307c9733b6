import numpy as np
from starter_helpers import _sigmoid


def neg(x: np.ndarray) -> np.ndarray:
    return -x


def neg_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return -d_out


def abs(x: np.ndarray) -> np.ndarray:
    return np.abs(x)


def abs_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out * np.sign(x)


def exp(x: np.ndarray) -> np.ndarray:
    return np.exp(x)


def exp_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out * out


def log(x: np.ndarray) -> np.ndarray:
    return np.log(x)


def log_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out / x


def sqrt(x: np.ndarray) -> np.ndarray:
    return np.sqrt(x)


def sqrt_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out / (2 * out)


def tanh(x: np.ndarray) -> np.ndarray:
    return np.tanh(x)


def tanh_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out * (1 - out * out)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return _sigmoid(x)


def sigmoid_grad(x: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    return d_out * out * _sigmoid(-x)
