"""On long inputs the diagonal falls in an unmasked block. https://github.com/sgl-project/sglang/pull/22434"""

import torch

TILES = (256, 32, 64), (1024, 128, 256), (4096, 256, 768), (torch.inf, 512, 768)


def reference(q, k, v, causal=False):
    heads_first = (t.float().transpose(0, 1)[None] for t in (q, k, v))
    out = torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=causal, enable_gqa=True)
    return out[0].transpose(0, 1).to(q.dtype)


def kernel(q, k, v, causal=False, *, bug):
    block_m, block_n = next((m, n) for limit, m, n in TILES if len(q) <= limit)
    k, v = (t.float().repeat_interleave(q.shape[1] // t.shape[1], 1).transpose(0, 1) for t in (k, v))
    outs = []
    for index, queries in enumerate(q.float().transpose(0, 1).split(block_m, 1)):
        m, size = index * block_m, queries.shape[1]
        num_keys = min(m + size, k.shape[1]) if causal else k.shape[1]
        top, total, out = torch.tensor(torch.finfo(torch.float32).min), 0, 0
        for n in range(0, num_keys, block_n):
            end = min(n + block_n, num_keys)
            scores = queries @ k[:, n:end].mT * q.shape[-1] ** -0.5
            if causal and (end == num_keys if bug else end - 1 > m):
                scores = scores.masked_fill(torch.arange(n, end) > torch.arange(m, m + size)[:, None], -torch.inf)
            new_top = torch.maximum(top, scores.detach().amax(-1, keepdim=True))
            powers, keep = (scores - new_top).exp(), (top - new_top).exp()
            total, top = total * keep + powers.sum(-1, keepdim=True), new_top
            out = out * keep + powers @ v[:, n:end]
        outs.append(out / total)
    return torch.cat(outs, 1).transpose(0, 1).to(q.dtype)


def arguments(length=123):
    return *(torch.randn(length, 2, 32).bfloat16() for _ in range(3)), True


TRIGGER = {"length": 4200}
