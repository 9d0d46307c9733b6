"""Attention takes a window side of -1 as unbounded only if both sides are negative, so causal rows are empty.
https://github.com/NVIDIA/TransformerEngine/pull/3532"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def attend(q, k, v, allowed):
    scores = wide(q) @ wide(k).mT * q.shape[-1] ** -0.5
    # A row without keys gives zeros.
    live = allowed.any(-1, keepdim=True)
    return ((scores.masked_fill(~allowed & live, -torch.inf).softmax(-1) * live) @ wide(v)).to(q.dtype)


def reference(q, k, v, causal=False, window_left=-1, window_right=-1):
    shift, allowed = k.shape[-2] - q.shape[-2], torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool)
    if window_left >= 0:
        allowed = allowed.triu(shift - window_left)
    if causal or window_right >= 0:
        allowed = allowed.tril(shift + (0 if causal else window_right))
    return attend(q, k, v, allowed)


def kernel(q, k, v, causal=False, window_left=-1, window_right=-1, *, bug):
    left, right = window_left, 0 if causal else window_right
    if not bug:
        left, right = (None if side < 0 else side for side in (left, right))
    elif left < 0 and right < 0:
        left = right = None
    # The mask knows only None as unbounded.
    distance = torch.arange(k.shape[-2]) - torch.arange(q.shape[-2])[:, None] - (k.shape[-2] - q.shape[-2])
    allowed = torch.ones_like(distance, dtype=torch.bool)
    if left is not None:
        allowed &= distance >= -left
    if right is not None:
        allowed &= distance <= right
    return attend(q, k, v, allowed)


def arguments(causal=False):
    return torch.randn(2, 2, 16, 32), torch.randn(2, 2, 16, 32), torch.randn(2, 2, 16, 32), causal


TRIGGER = {"causal": True}
