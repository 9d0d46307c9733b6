"""From K = 32767 on, bmm sums memory past its last K tile. https://github.com/pytorch/pytorch/issues/195163"""

import torch
import torch.nn.functional as F

TILE = 32


def reference(input, mat2):
    return torch.bmm(input, mat2)


def kernel(input, mat2, *, bug):
    wide = torch.promote_types(input.dtype, torch.float32) if input.is_floating_point() else input.dtype
    a, b = input.to(wide).contiguous(), mat2.to(wide).contiguous()
    (batch, m, k), n = a.shape, b.shape[2]
    if k < 32767 or min(m, n) < 16:
        return (a @ b).to(input.dtype)
    whole = k // TILE * TILE
    out = a[..., :whole] @ b[:, :whole]
    if whole < k:
        width = TILE if bug else k - whole
        a_tile = F.pad(a.flatten(), (0, TILE)).as_strided((batch, m, width), (m * k, k, 1), whole)
        b_tile = F.pad(b.flatten(), (0, TILE * n)).as_strided((batch, width, n), (k * n, n, 1), whole * n)
        out = out + a_tile @ b_tile
    return out.to(input.dtype)


def arguments(k=64):
    return torch.randn(2, 16, k), torch.randn(2, k, 16)


TRIGGER = {"k": 32767}
