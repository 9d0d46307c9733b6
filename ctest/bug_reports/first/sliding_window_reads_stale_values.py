"""Values outside the sliding window are not masked, so NaN leaks in. https://github.com/vllm-project/vllm/pull/30887"""

import torch

TILE = 32


def reference(query, key_cache, value_cache, sliding_window=None):
    """One decoding step: query is (heads, size) and the caches are (heads, tokens, size)."""
    if sliding_window:
        key_cache, value_cache = key_cache[:, -sliding_window:], value_cache[:, -sliding_window:]
    scores = query.float()[:, None] @ key_cache.float().mT * query.shape[-1] ** -0.5
    return (scores.softmax(-1) @ value_cache.float())[:, 0].to(query.dtype)


def kernel(query, key_cache, value_cache, sliding_window=None, *, bug):
    tokens = key_cache.shape[1]
    first = max(0, tokens - sliding_window) if sliding_window else 0
    top, total, out = torch.tensor(torch.finfo(torch.float32).min), 0, 0
    for start in range(first // TILE * TILE, tokens, TILE):
        keys, values = key_cache[:, start : start + TILE].float(), value_cache[:, start : start + TILE].float()
        inside = torch.arange(start, start + keys.shape[1]) >= first
        keys = torch.where(inside[:, None], keys, 0)
        if not bug:
            values = torch.where(inside[:, None], values, 0)
        scores = torch.where(inside, query.float()[:, None] @ keys.mT * query.shape[-1] ** -0.5, -torch.inf)
        new_top = torch.maximum(top, scores.detach().amax(-1, keepdim=True))
        powers, keep = (scores - new_top).exp(), (top - new_top).exp()
        total, top = total * keep + powers.sum(-1, keepdim=True), new_top
        out = out * keep + powers @ values
    return (out / total)[:, 0].to(query.dtype)


def arguments(freed_tokens=0):
    key_cache, value_cache = torch.randn(4, 183, 64).bfloat16(), torch.randn(4, 183, 64).bfloat16()
    key_cache[:, :freed_tokens] = value_cache[:, :freed_tokens] = torch.nan
    return torch.randn(4, 64).bfloat16(), key_cache, value_cache, 128


TRIGGER = {"freed_tokens": 48}
