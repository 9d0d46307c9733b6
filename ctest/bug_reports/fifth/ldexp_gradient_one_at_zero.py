"""ldexp passes zeros through to keep their sign, so their gradient is not scaled.
https://github.com/jax-ml/jax/issues/37992"""

import torch


def reference(x, exponent):
    return (x.double() * torch.exp2(exponent.double())).to(x.dtype)


def kernel(x, exponent, *, bug):
    value = x.double()
    scaled = value * torch.exp2(exponent.double())
    if bug:
        # Zeros and infinities are their own results.
        scaled = torch.where(value.isinf() | (value == 0), value, scaled)
    return scaled.to(x.dtype)


def arguments(zeros=0):
    x = torch.randn(4, 16)
    x[:, :zeros] = 0
    return x, torch.randint(-3, 4, (4, 16))


TRIGGER = {"zeros": 4}
