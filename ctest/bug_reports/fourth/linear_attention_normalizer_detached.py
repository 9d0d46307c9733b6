"""Normalized linear attention sums its keys outside autograd, so the key gradient lacks the denominator's share.
https://github.com/fla-org/flash-linear-attention/pull/875"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, scale=1.0, normalize=False):
    out = (wide(q) * scale @ wide(k).mT).tril() @ wide(v)
    if normalize:
        out = out / ((wide(q) * scale * wide(k).cumsum(-2)).sum(-1, keepdim=True) + 1e-10)
    return out.to(q.dtype)


def kernel(q, k, v, scale=1.0, normalize=False, *, bug):
    dtype, q, k, v = q.dtype, wide(q) * scale, wide(k), wide(v)
    state, pieces = q.new_zeros(k.shape[-1], v.shape[-1]), []
    for qs, ks, vs in zip(q.split(64, -2), k.split(64, -2), v.split(64, -2), strict=True):
        pieces.append(qs @ state + (qs @ ks.mT).tril() @ vs)
        state = state + ks.mT @ vs
    out = torch.cat(pieces, -2)
    if normalize:
        total = (k.detach() if bug else k).cumsum(-2)
        out = out / ((q * total).sum(-1, keepdim=True) + 1e-10)
    return out.to(dtype)


def arguments(normalize=False):
    q, k = ((torch.rand(2, 2, 64, 8) + 0.1).requires_grad_() for _ in range(2))
    return q, k, torch.randn(2, 2, 64, 8, requires_grad=True), 8**-0.5, normalize


TRIGGER = {"normalize": True}
