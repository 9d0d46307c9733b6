"""The one-token path ignores the activation's alpha and clamp. https://github.com/sgl-project/sglang/issues/16972"""

import torch


def activation(h, alpha, limit):
    if alpha is None:
        gate, up = h.chunk(2, -1)
        return torch.nn.functional.silu(gate) * up
    gate, up = h[..., ::2], h[..., 1::2]
    if limit is not None:
        gate, up = gate.clamp(max=limit), up.clamp(-limit, limit)
    return gate * torch.sigmoid(alpha * gate) * (up + 1)


def reference(hidden_states, w1, w2, topk_weights, topk_ids, gemm1_alpha=None, gemm1_clamp_limit=None):
    h = torch.einsum("td,tkid->tki", hidden_states.float(), w1.float()[topk_ids.long()])
    h = activation(h, gemm1_alpha, gemm1_clamp_limit)
    out = torch.einsum("tki,tkdi->tkd", h, w2.float()[topk_ids.long()])
    return (out * topk_weights.float()[..., None]).sum(1).to(hidden_states.dtype)


def kernel(hidden_states, w1, w2, topk_weights, topk_ids, gemm1_alpha=None, gemm1_clamp_limit=None, *, bug):
    x, weights = hidden_states.float(), topk_weights.float()
    if len(x) == 1:
        ids = topk_ids[0].long()
        h = activation(w1.float()[ids] @ x[0], None if bug else gemm1_alpha, gemm1_clamp_limit)
        return (weights @ (w2.float()[ids] @ h[..., None])[..., 0]).to(hidden_states.dtype)
    out = torch.zeros(len(x), w2.shape[1])
    for expert, (first, second) in enumerate(zip(w1.float(), w2.float())):
        token, slot = (topk_ids == expert).nonzero(as_tuple=True)
        h = activation(x[token] @ first.T, gemm1_alpha, gemm1_clamp_limit)
        out = out.index_add(0, token, h @ second.T * weights[token, slot, None])
    return out.to(hidden_states.dtype)


def arguments(tokens=12):
    w1, w2 = (torch.randn(8, 96, 64) / 8).bfloat16(), (torch.randn(8, 64, 48) / 8).bfloat16()
    weights, ids = torch.randn(tokens, 8).softmax(-1).topk(2)
    return torch.randn(tokens, 64).bfloat16(), w1, w2, weights, ids, 1.702, 7.0


TRIGGER = {"tokens": 1}
