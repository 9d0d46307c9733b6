"""The soft cap builds tanh from two exponentials, which overflow for large scores.
https://github.com/vllm-project/vllm/issues/56578"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, softmax_scale, softcap=0.0):
    scores = wide(q) @ wide(k).mT * softmax_scale
    if softcap > 0:
        scores = softcap * torch.tanh(scores / softcap)
    return (scores.softmax(-1) @ wide(v)).to(q.dtype)


def kernel(q, k, v, softmax_scale, softcap=0.0, *, bug):
    top, total, out = torch.tensor(-torch.inf), 0, 0
    for keys, values in zip(wide(k).split(32, -2), wide(v).split(32, -2)):
        scores = wide(q) @ keys.mT * softmax_scale
        if softcap > 0 and bug:
            up, down = (scores / softcap).exp(), (-scores / softcap).exp()
            scores = softcap * (up - down) / (up + down)
        elif softcap > 0:
            scores = softcap * torch.tanh(scores / softcap)
        new_top = torch.maximum(top, scores.detach().amax(-1, keepdim=True))
        shift = new_top.masked_fill(new_top == -torch.inf, 0)
        powers, keep = (scores - shift).exp(), (top - shift).exp()
        top, total, out = new_top, total * keep + powers.sum(-1, keepdim=True), out * keep + powers @ values
    return (out / total).to(q.dtype)


def arguments(spread=1.0):
    q, k, v = torch.randn(4, 9, 64) * spread, torch.randn(4, 48, 64) * spread, torch.randn(4, 48, 64)
    return q.bfloat16(), k.bfloat16(), v.bfloat16(), 0.125, 50.0


TRIGGER = {"spread": 50.0}
