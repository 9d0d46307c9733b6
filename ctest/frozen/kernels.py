"""A kernel file as users wrote it for version 1. It must keep passing, so it is never edited."""

import numpy as np

FRAMEWORK = "numpy"
DTYPES = {"softmax": ["float32", "float64"], "relu": ["bfloat16", "float32"]}
MUTATES = {"relu": ["x"]}


def softmax(x, *, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def softmax_grad(x, out, d_out, *, axis):
    return out * (d_out - (out * d_out).sum(axis, keepdims=True))


def relu(x):
    x[x < 0] = 0
    return x


def relu_grad(x, out, d_out):
    return d_out * (x > 0).astype(x.dtype)


def gather(x, index, *, axis):
    if axis != 0:
        raise NotImplementedError("only the first axis")
    return x[index]


def gather_grad(x, index, out, d_out, *, axis):
    d_x = np.zeros_like(x)
    np.add.at(d_x, index, d_out)
    return d_x, None


def sum_and_product(a, b, *, scale):
    return a + b, scale * a * b


def sum_and_product_grad(a, b, total, product, d_total, d_product, *, scale):
    return d_total + scale * b * d_product, d_total + scale * a * d_product
