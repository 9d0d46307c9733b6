"""The decode path of Kimi delta attention applies a sigmoid to a beta that has already had one.
https://github.com/sgl-project/sglang/pull/17508"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, log_decay, beta_logit, state):
    s, out = wide(state), [wide(v)[:, :0]]
    for t in range(q.shape[1]):
        qt, kt, vt, gt, bt = (wide(x)[:, t] for x in (q, k, v, log_decay, beta_logit))
        s = s * gt.exp()[..., None]
        error = vt - torch.einsum("bhk,bhkv->bhv", kt, s)
        s = s + kt[..., None] * (bt.sigmoid()[..., None] * error)[..., None, :]
        out.append(torch.einsum("bhk,bhkv->bhv", qt, s)[:, None])
    return torch.cat(out, 1).to(q.dtype), s.to(state.dtype)


def recurrence(q, k, v, log_decay, beta, s):
    out = [v[:, :0]]
    for t in range(q.shape[1]):
        key = k[:, t, :, :, None]
        s = s * log_decay[:, t, :, :, None].exp()
        s = s + key * (beta[:, t, :, None] * (v[:, t] - (key * s).sum(-2)))[:, :, None]
        out.append((q[:, t, :, :, None] * s).sum(-2)[:, None])
    return torch.cat(out, 1), s


def fused_decode(q, k, v, log_decay, beta_logit, s):
    return recurrence(q, k, v, log_decay, beta_logit.sigmoid(), s)


def kernel(q, k, v, log_decay, beta_logit, state, *, bug):
    decode, beta = q.shape[1] == 1, wide(beta_logit)
    if bug or not decode:
        beta = beta.sigmoid()
    out, s = (fused_decode if decode else recurrence)(wide(q), wide(k), wide(v), wide(log_decay), beta, wide(state))
    return out.to(q.dtype), s.to(state.dtype)


def arguments(steps=8):
    q, k, v, gate = (torch.randn(2, steps, 2, 16) for _ in range(4))
    q, k = F.normalize(q, dim=-1), F.normalize(k, dim=-1)
    return q, k, v, F.logsigmoid(gate), torch.randn(2, steps, 2), torch.randn(2, 2, 16, 16)


TRIGGER = {"steps": 1}
