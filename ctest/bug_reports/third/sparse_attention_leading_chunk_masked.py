"""Sparse attention gives NaN when the first 16 indices of a row are all padding.
https://github.com/vllm-project/vllm/issues/48364"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, kv, indices, sm_scale):
    valid = (indices >= 0) & (indices < len(kv))
    rows = wide(kv)[indices.long() * valid]
    scores = (wide(q) @ rows.mT * sm_scale).masked_fill(~valid[:, None], -torch.inf)
    return (scores.softmax(-1).masked_fill(~valid[:, None], 0) @ rows).to(q.dtype)


def kernel(q, kv, indices, sm_scale, *, bug):
    top, total, out = torch.tensor(-torch.inf), 0, 0
    for chunk in indices.long().split(16, -1):
        valid = (chunk >= 0) & (chunk < len(kv))
        rows = wide(kv)[chunk * valid]
        scores = (wide(q) @ rows.mT * sm_scale).masked_fill(~valid[:, None], -torch.inf)
        new_top = torch.maximum(top, scores.detach().amax(-1, keepdim=True))
        shift = new_top if bug else new_top.masked_fill(new_top == -torch.inf, 0)
        powers, keep = (scores - shift).exp(), (top - shift).exp()
        top, total, out = new_top, total * keep + powers.sum(-1, keepdim=True), out * keep + powers @ rows
    return (out / total.masked_fill(total == 0, 1)).to(q.dtype)


def arguments(pad_front=False):
    indices = torch.stack([torch.randperm(100)[:64] for _ in range(5)]).int()
    indices[:, 44:] = -1
    q, kv = torch.randn(5, 4, 32).bfloat16(), torch.randn(100, 32).bfloat16()
    return q, kv, indices.flip(-1) if pad_front else indices, 32**-0.5


TRIGGER = {"pad_front": True}
