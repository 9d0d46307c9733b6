"""A wide right window is cut to the key length, too short when there are more queries than keys.
https://github.com/Dao-AILab/flash-attention/issues/895"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, window_size_left=-1, window_size_right=-1):
    n, m = q.shape[-2], k.shape[-2]
    distance = torch.arange(m) - (torch.arange(n)[:, None] + m - n)
    hidden = torch.zeros(n, m, dtype=torch.bool)
    if window_size_left >= 0:
        hidden |= distance < -window_size_left
    if window_size_right >= 0:
        hidden |= distance > window_size_right
    scores = (wide(q) @ wide(k).mT * q.shape[-1] ** -0.5).masked_fill(hidden, -torch.inf)
    return (scores.softmax(-1).masked_fill(hidden, 0) @ wide(v)).to(q.dtype)


def kernel(q, k, v, window_size_left=-1, window_size_right=-1, *, bug):
    n, m = q.shape[-2], k.shape[-2]
    limit = m if bug else max(n, m)
    left = -1 if window_size_left >= m else window_size_left
    right = -1 if window_size_right >= limit else window_size_right
    local = left >= 0 or right >= 0
    left, right = m if left < 0 else left, limit if right < 0 else right
    top, total, out = torch.tensor(-torch.inf), 0, 0
    for columns in torch.arange(m).split(128):
        scores = wide(q) @ wide(k[..., columns, :]).mT * q.shape[-1] ** -0.5
        if local:
            distance = columns - (torch.arange(n)[:, None] + m - n)
            scores = scores.masked_fill((distance < -left) | (distance > right), -torch.inf)
        new_top = torch.maximum(top, scores.detach().amax(-1, keepdim=True))
        shift = new_top.masked_fill(new_top == -torch.inf, 0)
        powers, keep = (scores - shift).exp(), (top - shift).exp()
        top, total = new_top, total * keep + powers.sum(-1, keepdim=True)
        out = out * keep + powers @ wide(v[..., columns, :])
    return (out / total.masked_fill(total == 0, 1)).to(q.dtype)


def arguments(queries=48, right=8):
    return *(torch.randn(2, 2, length, 32).half() for length in (queries, 48, 48)), 16, right


TRIGGER = {"queries": 128, "right": 2**31 - 1}
