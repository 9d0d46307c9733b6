"""CPU Adam takes the first dimension of a parameter for its number of entries.
https://github.com/hpcaitech/ColossalAI/pull/633"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(param, grad, exp_avg, exp_avg_sq, step, lr=1e-3, beta1=0.9, beta2=0.999, eps=1e-8):
    m = beta1 * wide(exp_avg) + (1 - beta1) * wide(grad)
    v = beta2 * wide(exp_avg_sq) + (1 - beta2) * wide(grad) ** 2
    new = wide(param) - lr * (m / (1 - beta1**step)) / ((v / (1 - beta2**step)).sqrt() + eps)
    return new.to(param.dtype), m.to(exp_avg.dtype), v.to(exp_avg_sq.dtype)


def kernel(param, grad, exp_avg, exp_avg_sq, step, lr=1e-3, beta1=0.9, beta2=0.999, eps=1e-8, *, bug):
    p, g, m, v = (wide(t).flatten() for t in (param, grad, exp_avg, exp_avg_sq))
    count = len(param) if bug and param.ndim else param.numel()
    new_m, new_v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
    new_p = p - lr * (new_m / (1 - beta1**step)) / ((new_v / (1 - beta2**step)).sqrt() + eps)
    parts = (new_p, p, param), (new_m, m, exp_avg), (new_v, v, exp_avg_sq)
    return tuple(torch.cat([new[:count], old[count:]]).view(t.shape).to(t.dtype) for new, old, t in parts)


def arguments(shape=(64,)):
    return torch.randn(shape), torch.randn(shape), torch.randn(shape), torch.rand(shape), 3


TRIGGER = {"shape": (16, 64)}
