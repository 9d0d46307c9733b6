"""The max reduction uses a SIMD maximum that passes over NaN.
https://github.com/ml-explore/mlx/issues/577"""

import torch


def reference(x, dim=-1, keepdim=False):
    return x.amax(dim, keepdim)


def kernel(x, dim=-1, keepdim=False, *, bug):
    # The SIMD maximum treats a NaN lane as missing.
    nan = x.isnan()
    lanes = torch.where(nan, -torch.inf, x) if x.is_floating_point() else x
    if not bug:
        # A vote on NaN among the lanes puts it back.
        lanes = torch.where(nan.amax(dim, True), x, lanes)
    return lanes.amax(dim, keepdim)


def arguments(nan=False):
    x = torch.randn(8, 32)
    if nan:
        x[1, 0] = torch.nan
    return x, 0


TRIGGER = {"nan": True}
