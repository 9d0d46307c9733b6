"""Abs turns +0.0 into -0.0, which a reciprocal after it turns into the wrong infinity.
https://github.com/microsoft/onnxruntime/issues/31162"""

import torch


def reference(x):
    return x.abs().reciprocal()


def kernel(x, *, bug):
    return (torch.where(x > 0, x, -x) if bug else x.abs()).reciprocal()


def arguments(zeros=0):
    x = torch.randn(4, 16)
    x[:, :zeros] = 0
    return (x,)


TRIGGER = {"zeros": 1}
