"""Chunked RWKV6 subtracts an inclusive decay sum from an exclusive one, so a strong decay overflows exp.
https://github.com/fla-org/flash-linear-attention/issues/77"""

import torch
import torch.nn.functional as F

CHUNK = 16


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, log_decay, bonus):
    dtype = q.dtype
    q, k, v, w, u = (wide(t) for t in (q, k, v, log_decay, bonus))
    state, out = q.new_zeros(*q.shape[:2], q.shape[3], v.shape[3]), [v[:, :, :0]]
    for t in range(q.shape[2]):
        pair = k[:, :, t, :, None] * v[:, :, t, None, :]
        out.append(q[:, :, t, None] @ (state + u[..., None] * pair))
        state = w[:, :, t, :, None].exp() * state + pair
    return torch.cat(out, 2).to(dtype)


def kernel(q, k, v, log_decay, bonus, *, bug):
    state, out = wide(q).new_zeros(*q.shape[:2], q.shape[3], v.shape[3]), [wide(v)[:, :, :0]]
    for start in range(0, q.shape[2], CHUNK):
        qc, kc, vc, w = (wide(t)[:, :, start : start + CHUNK] for t in (q, k, v, log_decay))
        step = torch.arange(qc.shape[2])
        later = (step[:, None] > step)[..., None]
        inclusive = w.cumsum(2)
        exclusive = torch.cat([torch.zeros_like(w[:, :, :1]), inclusive[:, :, :-1]], 2)
        # The decay is split at an anchor between the queries and the earlier keys.
        anchor = (inclusive if bug else exclusive)[:, :, :1]
        earlier = (qc * (exclusive - anchor).exp()) @ (anchor.mT.exp() * state)
        # spans[i, j] is the log decay of steps j + 1 to i.
        spans = torch.where(later, w[:, :, :, None], 0).cumsum(2)
        between = torch.cat([torch.zeros_like(spans[:, :, :1]), spans[:, :, :-1]], 2)
        scores = torch.where(later, qc[:, :, :, None] * kc[:, :, None] * between.exp(), 0).sum(-1)
        own = (qc * wide(bonus)[..., None, :] * kc).sum(-1, keepdim=True) * vc
        out.append(earlier + scores @ vc + own)
        state = inclusive[:, :, -1:].mT.exp() * state + (kc * spans[:, :, -1].exp()).mT @ vc
    return torch.cat(out, 2).to(q.dtype)


def arguments(decay=1.0):
    q, k, v = (torch.randn(2, 2, 32, 8, requires_grad=True) for _ in range(3))
    log_decay = (F.logsigmoid(torch.randn(2, 2, 32, 8)) * decay).requires_grad_()
    return q, k, v, log_decay, torch.randn(2, 8, requires_grad=True)


TRIGGER = {"decay": 100.0}
