"""With grouped queries the split-KV combine step writes the LSE in its final layout, and the host transposes it again.
https://github.com/vllm-project/flash-attention/pull/87"""

import torch

SPLIT = 256


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v):
    # q is (batch, heads, size); k and v are (batch, kv heads, keys, size); the LSE is (heads, batch).
    keys, values = (wide(t).repeat_interleave(q.shape[1] // k.shape[1], 1) for t in (k, v))
    scores = wide(q)[:, :, None] @ keys.mT * q.shape[-1] ** -0.5
    return (scores.softmax(-1) @ values)[:, :, 0].to(q.dtype), scores.logsumexp(-1)[:, :, 0].T


def kernel(q, k, v, *, bug):
    (batch, heads, size), kv_heads = q.shape, k.shape[1]
    groups = heads // kv_heads
    # The query heads of one group take the place of the query length.
    queries, outs, sums = wide(q).reshape(batch, kv_heads, groups, size), [], []
    for keys, values in zip(wide(k).split(SPLIT, 2), wide(v).split(SPLIT, 2)):
        scores = queries @ keys.mT * size**-0.5
        outs.append(scores.softmax(-1) @ values)
        sums.append(scores.logsumexp(-1))
    if len(outs) == 1:
        out, buffer = outs[0], sums[0].permute(1, 0, 2)
    else:
        partial = torch.stack(sums)
        out = (partial.softmax(0)[..., None] * torch.stack(outs)).sum(0)
        buffer = partial.logsumexp(0).permute((1, 2, 0) if bug else (1, 0, 2))
    lse = buffer.reshape(kv_heads, batch, groups).transpose(1, 2).reshape(heads, batch)
    return out.flatten(1, 2).to(q.dtype), lse


def arguments(keys=64):
    return torch.randn(2, 8, 32), torch.randn(2, 2, keys, 32), torch.randn(2, 2, keys, 32)


TRIGGER = {"keys": 512}
