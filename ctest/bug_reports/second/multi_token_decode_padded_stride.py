"""Packed queries are indexed with a stride padded to the tile. https://github.com/flashinfer-ai/flashinfer/pull/4059"""

import torch


def reference(query, k_cache, v_cache, q_len_per_req=1):
    group, length = query.shape[1] // k_cache.shape[2], k_cache.shape[1]
    q = query.float().unflatten(0, (-1, q_len_per_req))
    k, v = k_cache.float().repeat_interleave(group, 2), v_cache.float().repeat_interleave(group, 2)
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5
    seen = torch.ones(q_len_per_req, length, dtype=torch.bool).tril(length - q_len_per_req)
    probs = scores.masked_fill(~seen, -torch.inf).softmax(-1)
    return torch.einsum("bhqk,bkhd->bqhd", probs, v).flatten(0, 1).to(query.dtype)


def kernel(query, k_cache, v_cache, q_len_per_req=1, *, bug):
    group, length = query.shape[1] // k_cache.shape[2], k_cache.shape[1]
    stride = q_len_per_req
    if bug and group * q_len_per_req > 32:
        # The wide tiles hold several tokens each.
        per_tile = max((64 if group * q_len_per_req <= 64 else 128) // group, 1)
        stride = -(-q_len_per_req // per_tile) * per_tile
    out = torch.zeros(*query.shape[:2], v_cache.shape[-1])
    for request, (k, v) in enumerate(zip(k_cache.float(), v_cache.float())):
        token = torch.arange(q_len_per_req)
        token = token[request * stride + token < len(query)]
        rows = request * stride + token
        q = query[rows].float().unflatten(1, (k.shape[1], group))
        scores = torch.einsum("qhgd,khd->hgqk", q, k) * q.shape[-1] ** -0.5
        future = torch.arange(length) > (length - q_len_per_req + token)[:, None]
        probs = scores.masked_fill(future, -torch.inf).softmax(-1)
        out = out.index_copy(0, rows, torch.einsum("hgqk,khd->qhgd", probs, v).flatten(1, 2))
    return out.to(query.dtype)


def arguments(q_len_per_req=2):
    k_cache, v_cache = torch.randn(4, 110, 2, 64).bfloat16(), torch.randn(4, 110, 2, 64).bfloat16()
    return torch.randn(4 * q_len_per_req, 16, 64).bfloat16(), k_cache, v_cache, q_len_per_req


TRIGGER = {"q_len_per_req": 6}
