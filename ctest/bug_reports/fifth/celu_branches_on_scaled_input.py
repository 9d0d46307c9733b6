"""CELU is composed as alpha * elu(x / alpha), which takes the wrong branch for a negative alpha.
https://github.com/microsoft/onnxruntime/issues/6906"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, alpha=1.0):
    return F.celu(wide(x), alpha).to(x.dtype)


def kernel(x, alpha=1.0, *, bug):
    value = wide(x)
    linear = (value / alpha if bug else value) > 0
    scaled = torch.where(linear, 0, value) / alpha
    # Each form is the more exact one on its side, for the gradient too.
    curve = torch.where(scaled < -1, scaled.clamp(max=0).exp() - 1, scaled.expm1())
    return torch.where(linear, value, alpha * curve).to(x.dtype)


def arguments(alpha=2.0):
    return torch.randn(4, 16), alpha


TRIGGER = {"alpha": -0.5}
