"""A fused pool and sum writes its buffer with a plain row stride and reads it with a padded one.
https://github.com/pytorch/pytorch/issues/180956"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, output_size=7):
    return F.adaptive_avg_pool2d(wide(x), output_size).flatten(1).sum(-1).to(x.dtype)


def kernel(x, output_size=7, *, bug):
    pooled = F.adaptive_avg_pool2d(wide(x), output_size).flatten(1)
    batch, width = pooled.shape
    # Long rows are padded to 128 bytes.
    padded = width + -width % (128 // x.element_size()) if width > 1024 else width
    buffer = pooled.flatten() if bug else F.pad(pooled, (0, padded - width)).flatten()
    buffer = F.pad(buffer, (0, batch * padded - buffer.numel()))
    return buffer.view(batch, padded)[:, :width].sum(-1).to(x.dtype)


def arguments(channels=16):
    return torch.randn(3, channels, 8, 8), 7


TRIGGER = {"channels": 33}
