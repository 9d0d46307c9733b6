import numpy as np


def own_op(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.tanh(x) * y


def own_op_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    return d_out * y / np.cosh(x) ** 2, d_out * np.tanh(x)
