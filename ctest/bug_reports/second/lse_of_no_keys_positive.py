"""A query with no keys gets a log-sum-exp of +inf, not -inf. https://github.com/Dao-AILab/flash-attention/pull/978"""

import torch


def reference(q, k_cache, v_cache, cache_seqlens, softmax_scale=None):
    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    outs, lses = [], []
    for query, k, v, length in zip(q.float(), k_cache.float(), v_cache.float(), cache_seqlens.tolist()):
        scores = torch.einsum("qhd,khd->hqk", query, k[:length]) * scale
        outs.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), v[:length]))
        lses.append(scores.logsumexp(-1))
    return torch.stack(outs).to(q.dtype), torch.stack(lses)


def kernel(q, k_cache, v_cache, cache_seqlens, softmax_scale=None, *, bug):
    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    outs, lses = [], []
    for query, k, v, length in zip(*(t.float().transpose(1, 2) for t in (q, k_cache, v_cache)), cache_seqlens.tolist()):
        if length == 0:
            outs.append(torch.zeros(*query.shape[:2], v.shape[-1]))
            lses.append(torch.full(query.shape[:2], torch.inf if bug else -torch.inf))
            continue
        top, total, out = torch.tensor(torch.finfo(torch.float32).min), 0, 0
        for keys, values in zip(k[:, :length].split(128, 1), v[:, :length].split(128, 1)):
            scores = query @ keys.mT * scale
            new_top = torch.maximum(top, scores.detach().amax(-1, keepdim=True))
            powers, keep = (scores - new_top).exp(), (top - new_top).exp()
            total, top = total * keep + powers.sum(-1, keepdim=True), new_top
            out = out * keep + powers @ values
        outs.append(out / total)
        lses.append((top + total.log())[..., 0])
    return torch.stack(outs).transpose(1, 2).to(q.dtype), torch.stack(lses)


def arguments(lengths=(150, 37, 96)):
    q, k_cache, v_cache = (torch.randn(len(lengths), size, 4, 32).half() for size in (3, 160, 160))
    return q, k_cache, v_cache, torch.tensor(lengths, dtype=torch.int32)


TRIGGER = {"lengths": (150, 0, 96)}
