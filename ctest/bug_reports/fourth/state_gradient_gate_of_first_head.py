"""The state gradient of gated attention decays between chunks with the gate of the first sequence and head.
https://github.com/fla-org/flash-linear-attention/issues/1115"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, dout, gate):
    decayed = wide(q) * wide(gate).cumsum(1).exp()
    return torch.einsum("bthk,bthv->bhkv", decayed, wide(dout)).to(q.dtype)


def kernel(q, dout, gate, *, bug):
    out, carried = 0, 0
    for qs, ds, gs in zip(*(wide(t).split(64, 1) for t in (q, dout, gate)), strict=True):
        local = gs.cumsum(1)
        out = out + torch.einsum("bthk,bthv->bhkv", qs * (carried + local).exp(), ds)
        # The last row holds the decay over the whole chunk.
        carried = carried + (local[:1, -1:, :1] if bug else local[:, -1:])
    return out.to(q.dtype)


def arguments(length=64):
    q, dout, gate = (torch.randn(2, length, 2, 16) for _ in range(3))
    return q, dout, F.logsigmoid(gate) / 16


TRIGGER = {"length": 256}
