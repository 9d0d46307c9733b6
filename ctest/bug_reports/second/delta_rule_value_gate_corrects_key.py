"""With gv the delta rule corrects the key instead. https://github.com/fla-org/flash-linear-attention/issues/623"""

import torch


def reference(q, k, v, g, beta, gv=None, scale=None):
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    state, outs = torch.zeros(len(q), q.shape[2], q.shape[3], v.shape[3]), []
    for t in range(q.shape[1]):
        state = state * g[:, t, :, None, None].float().exp()
        if gv is not None:
            state = state * gv[:, t, :, None].float().exp()
        key = k[:, t].float()
        error = v[:, t].float() - torch.einsum("bhk,bhkv->bhv", key, state)
        state = state + torch.einsum("bhk,bhv->bhkv", key, beta[:, t, :, None].float() * error)
        outs.append(torch.einsum("bhk,bhkv->bhv", q[:, t].float() * scale, state))
    return torch.stack(outs, 1).to(v.dtype)


def kernel(q, k, v, g, beta, gv=None, scale=None, *, bug):
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    queries, keys, values = q.float()[..., None] * scale, k.float()[..., None], v.float()[..., None, :]
    decay, rate = g.float().exp()[..., None, None], beta.float()[..., None, None]
    state, outs = torch.zeros(len(q), q.shape[2], q.shape[3], v.shape[3]), []
    for t in range(q.shape[1]):
        key, value, state = keys[:, t], values[:, t], state * decay[:, t]
        if gv is not None:
            state = state * gv[:, t, :, None].float().exp()
        if bug and gv is not None:
            key = rate[:, t] * (key - (state * value).sum(-1, keepdim=True))
        else:
            value = rate[:, t] * (value - (state * key).sum(-2, keepdim=True))
        state = state + key * value
        outs.append((state * queries[:, t]).sum(-2))
    return torch.stack(outs, 1).to(v.dtype)


def arguments(value_gate=False):
    q, k = (torch.nn.functional.normalize(torch.randn(2, 20, 2, 16), dim=-1) for _ in range(2))
    g, gv = (torch.nn.functional.logsigmoid(torch.rand(shape)) for shape in ((2, 20, 2), (2, 20, 2, 16)))
    args = q, k, torch.randn(2, 20, 2, 16), g, torch.rand(2, 20, 2).sigmoid()
    return (*args, gv) if value_gate else args


TRIGGER = {"value_gate": True}
