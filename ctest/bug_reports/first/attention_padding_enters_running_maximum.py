"""The zeros that pad the last key tile enter the row maximum. https://github.com/ggml-org/llama.cpp/pull/18487"""

import torch
import torch.nn.functional as F

TILE = 64


def reference(q, k, v, mask=None, scale=None):
    scores = q.float() @ k.float().mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = scores + mask.float()
    return (scores.softmax(-1) @ v.float()).to(q.dtype)


def kernel(q, k, v, mask=None, scale=None, *, bug):
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    if mask is not None:
        mask = mask.float().expand(*mask.shape[:-1], k.shape[-2])
    top, total, out = torch.tensor(torch.finfo(torch.float32).min), 0, 0
    for start in range(0, k.shape[-2], TILE):
        scores = q.float() @ k[..., start : start + TILE, :].float().mT * scale
        if mask is not None:
            scores = scores + mask[..., start : start + TILE]
        padded = F.pad(scores.detach(), (0, TILE - scores.shape[-1]), value=0 if bug else -torch.inf)
        new_top = torch.maximum(top, padded.amax(-1, keepdim=True))
        powers, keep = (scores - new_top).exp(), (top - new_top).exp()
        total, top = total * keep + powers.sum(-1, keepdim=True), new_top
        out = out * keep + powers @ v[..., start : start + TILE, :].float()
    return (out / total).to(q.dtype)


def arguments(mask_center=0.0):
    q, k, v = ((torch.rand(4, length, 64) * 2 - 1).half() for length in (8, 113, 113))
    return q, k, v, (torch.rand(8, 113) - 0.5 + mask_center).half()


TRIGGER = {"mask_center": -999.5}
