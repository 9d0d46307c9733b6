"""Logits all below the -5e4 sentinel give zeros. https://github.com/flashinfer-ai/flashinfer/issues/4450"""

import math

import torch


def reference(q, k_cache, v_cache, block_tables, seq_lens, sm_scale=None):
    scale = q.shape[-1] ** -0.5 if sm_scale is None else sm_scale
    group, outs = q.shape[1] // k_cache.shape[2], []
    for query, pages, length in zip(q.float(), block_tables.long(), seq_lens.tolist()):
        k, v = (c[pages].flatten(0, 1)[:length].float().repeat_interleave(group, 1) for c in (k_cache, v_cache))
        probs = (torch.einsum("hd,nhd->hn", query, k) * scale).softmax(-1)
        outs.append(torch.einsum("hn,nhd->hd", probs, v))
    return torch.stack(outs).to(q.dtype)


def kernel(q, k_cache, v_cache, block_tables, seq_lens, sm_scale=None, *, bug):
    scale = q.shape[-1] ** -0.5 if sm_scale is None else sm_scale
    heads, page_size, outs = q.shape[1], k_cache.shape[1], []
    group = heads // k_cache.shape[2]
    for query, pages, length in zip(q.float(), block_tables.tolist(), seq_lens.tolist()):
        # The real kernel keeps its maximum in powers of two.
        top = torch.full((heads, 1), -5e4 * math.log(2) if bug else torch.finfo(torch.float32).min)
        total, out = torch.full((heads, 1), float(bug)), torch.zeros(heads, v_cache.shape[-1])
        for page, start in zip(pages, range(0, length, page_size)):
            k, v = (c[page, : length - start].float().repeat_interleave(group, 1) for c in (k_cache, v_cache))
            scores = torch.einsum("hd,nhd->hn", query, k) * scale
            new_top = torch.maximum(top, scores.detach().amax(-1, keepdim=True))
            powers, keep = (scores - new_top).exp(), (top - new_top).exp()
            total, top = total * keep + powers.sum(-1, keepdim=True), new_top
            out = out * keep + torch.einsum("hn,nhd->hd", powers, v)
        outs.append(out / total if length else out)
    return torch.stack(outs).to(q.dtype)


def arguments(level=None):
    q, k_cache, v_cache = torch.randn(3, 8, 128), torch.randn(12, 16, 2, 128), torch.randn(12, 16, 2, 128)
    if level is not None:
        q, k_cache = torch.full_like(q, level), torch.full_like(k_cache, -level)
    tables, lengths = torch.randperm(12).view(3, 4).int(), torch.tensor([54, 17, 64], dtype=torch.int32)
    return q.half(), k_cache.half(), v_cache.half(), tables, lengths


TRIGGER = {"level": 64.0}
