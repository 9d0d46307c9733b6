"""The running maximum does not carry a NaN forward. https://github.com/flagos-ai/FlagGems/pull/790"""

import torch


def reference(input, dim=1):
    values, indices = torch.cummax(input, dim)
    return values, indices


def kernel(input, dim=1, *, bug):
    if input.ndim == 0:
        return input.clone(), torch.tensor(0)
    rows = input.to(torch.promote_types(input.dtype, torch.float32)) if input.is_floating_point() else input
    rows = rows.movedim(dim, -1)
    best, step = torch.arange(rows.shape[-1]).expand(rows.shape), 1
    while step < rows.shape[-1]:
        values = rows.detach().gather(-1, best)
        early, late = values[..., :-step], values[..., step:]
        keep = early > late
        if not bug:
            keep = keep | (early.isnan() & ~late.isnan())
        best = torch.cat([best[..., :step], torch.where(keep, best[..., :-step], best[..., step:])], -1)
        step *= 2
    return rows.gather(-1, best).movedim(-1, dim).to(input.dtype), best.movedim(-1, dim).contiguous()


def arguments(nan_share=0.0):
    return torch.randn(8, 100).masked_fill(torch.rand(8, 100) < nan_share, torch.nan), 1


TRIGGER = {"nan_share": 0.1}
