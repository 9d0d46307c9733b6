"""Split decoding attention merges the splits that got no keys, which a short prompt leaves.
https://github.com/sgl-project/sglang/pull/2479"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, scale):
    return ((wide(q)[..., None, :] @ wide(k).mT * scale).softmax(-1) @ wide(v))[..., 0, :].to(q.dtype)


def kernel(q, k, v, scale, *, bug):
    step, parts = -(-k.shape[-2] // 8), []
    for split in range(8):
        keys = slice(split * step, (split + 1) * step)
        scores = wide(q)[..., None, :] @ wide(k[..., keys, :]).mT * scale
        top = F.pad(scores.detach(), (0, 1), value=torch.finfo(scores.dtype).min).amax(-1, keepdim=True)
        powers = (scores - top).exp()
        total = powers.sum(-1, keepdim=True)
        # A split without keys has a total of zero.
        divisor = total if bug else torch.where(total == 0, 1, total)
        parts.append((top, total, powers @ wide(v[..., keys, :]) / divisor))
    highest = torch.stack([top for top, _, _ in parts]).amax(0)
    shares = [total * (top - highest).exp() for top, total, _ in parts]
    out = sum(share * part[2] for share, part in zip(shares, parts))
    return (out / sum(shares) if k.shape[-2] else out)[..., 0, :].to(q.dtype)


def arguments(length=64):
    return torch.randn(2, 4, 16), torch.randn(2, 4, length, 16), torch.randn(2, 4, length, 16), 0.25


TRIGGER = {"length": 5}
