"""The top-k reduction leaves the factor top-k out of the row offset of the expert weights.
https://github.com/ByteDance-Seed/Triton-distributed/pull/133"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(expert_out, expert_weight=None):
    terms = wide(expert_out) if expert_weight is None else wide(expert_out) * wide(expert_weight)[..., None]
    return terms.sum(1).to(expert_out.dtype)


def kernel(expert_out, expert_weight=None, *, bug):
    tokens, topk, hidden = expert_out.shape
    offsets = torch.arange(tokens) * (1 if bug else topk)
    out = wide(expert_out.new_zeros(tokens, hidden))
    for slot in range(topk):
        term = wide(expert_out[:, slot])
        if expert_weight is not None:
            term = term * wide(expert_weight).expand(tokens, topk).flatten()[offsets + slot, None]
        out = out + term
    return out.to(expert_out.dtype)


def arguments(weighted=False):
    return torch.randn(16, 4, 64).half(), torch.randn(16, 4).softmax(-1).half() if weighted else None


TRIGGER = {"weighted": True}
