"""SELU picks its branches with a minimum and a maximum, which holds only for a positive alpha.
https://github.com/microsoft/onnxruntime/issues/10726"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, alpha=1.6732632, gamma=1.050701):
    return (gamma * F.elu(wide(x), alpha)).to(x.dtype)


def kernel(x, alpha=1.6732632, gamma=1.050701, *, bug):
    def curve(value):
        # Each form is the more exact one on its side, for the gradient too.
        return alpha * torch.where(value < -1, value.exp() - 1, value.expm1())

    value = wide(x)
    if bug:
        out = value.relu() + curve(value).clamp(max=0)
    else:
        out = torch.where(value > 0, value, curve(torch.where(value > 0, 0, value)))
    return (gamma * out).to(x.dtype)


def arguments(alpha=2.0, gamma=3.0):
    return torch.randn(4, 16), alpha, gamma


TRIGGER = {"alpha": -2.0, "gamma": -3.0}
