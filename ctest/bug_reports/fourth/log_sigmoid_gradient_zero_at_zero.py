"""Log-sigmoid is built from a maximum and an absolute value whose slopes at zero cancel, giving 0 for 0.5.
https://github.com/jax-ml/jax/issues/2140"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x):
    return F.logsigmoid(wide(x)).to(x.dtype)


def kernel(x, *, bug):
    y = -wide(x)
    # A maximum splits its gradient at a tie, and a select does not.
    larger = torch.maximum(y, torch.zeros_like(y)) if bug else torch.where(y >= 0, y, 0)
    distance = torch.where(y >= 0, y, -y)
    return -(larger + (-distance).exp().log1p()).to(x.dtype)


def arguments(zeros=0):
    x = torch.randn(4, 16)
    x[:, :zeros] = 0
    return (x.requires_grad_(),)


TRIGGER = {"zeros": 1}
