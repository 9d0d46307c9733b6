"""Unmasked padding keys overflow and make dq NaN. https://github.com/Dao-AILab/flash-attention/issues/334"""

import torch


def reference(q, k, v, softmax_scale=None):
    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    probs = (torch.einsum("bqhd,bkhd->bhqk", q.float(), k.float()) * scale).softmax(-1)
    return torch.einsum("bhqk,bkhd->bqhd", probs, v.float()).to(q.dtype)


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, scale, bug):
        ctx.save_for_backward(q, k, v)
        ctx.scale, ctx.bug = scale, bug
        return ((q.float() @ k.float().mT * scale).softmax(-1) @ v.float()).to(q.dtype)

    @staticmethod
    def backward(ctx, d_out):
        q, k, v = ctx.saved_tensors
        dtype, length = q.dtype, k.shape[-2]
        q, d_out = q.float(), d_out.float()
        k, v = (torch.nn.functional.pad(t.float(), (0, 0, 0, -length % 128)) for t in (k, v))
        scores = q @ k.mT * ctx.scale
        powers = (scores - scores[..., :length].amax(-1, keepdim=True)).exp()
        probs = powers / powers[..., :length].sum(-1, keepdim=True)
        if not ctx.bug:
            probs = probs.masked_fill(torch.arange(k.shape[-2]) >= length, 0)
        d_probs = d_out @ v.mT
        d_scores = probs * (d_probs - (probs * d_probs)[..., :length].sum(-1, keepdim=True))
        if ctx.bug:
            d_scores = d_scores.to(dtype).float()
        d_q, d_k, d_v = d_scores @ k * ctx.scale, d_scores.mT @ q * ctx.scale, probs.mT @ d_out
        return d_q, d_k[..., :length, :], d_v[..., :length, :], None, None


def kernel(q, k, v, softmax_scale=None, *, bug):
    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    return Attention.apply(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), scale, bug).transpose(1, 2)


def arguments(seqlen=97, std=1.0):
    return tuple((torch.randn(8, seqlen, 6, 16) * std).half().requires_grad_() for _ in range(3))


TRIGGER = {"seqlen": 1, "std": 3.0}
