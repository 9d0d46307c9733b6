import numpy as np
from starter_helpers import _sum_to


def add(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x + y


def add_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    return _sum_to(d_out, x.shape), _sum_to(d_out, y.shape)


def sub(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x - y


def sub_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    return _sum_to(d_out, x.shape), _sum_to(-d_out, y.shape)


def mul(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x * y


def mul_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    return _sum_to(d_out * y, x.shape), _sum_to(d_out * x, y.shape)


def div(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x / y


def div_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    return _sum_to(d_out / y, x.shape), _sum_to(-d_out * out / y, y.shape)


def maximum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.maximum(x, y)


def maximum_grad(x: np.ndarray, y: np.ndarray, out: np.ndarray, d_out: np.ndarray) -> tuple:
    return _sum_to(np.where(x >= y, d_out, 0), x.shape), _sum_to(np.where(x >= y, 0, d_out), y.shape)
