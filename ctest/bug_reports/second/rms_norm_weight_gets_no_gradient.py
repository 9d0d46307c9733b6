"""The RMS norm backward returns no gradient for the weight. https://github.com/unslothai/unsloth/issues/4533"""

import torch


def reference(X, W, eps=1e-6, gemma=False):
    x = X.float()
    normed = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps)
    return (normed * (W.float() + 1 if gemma else W.float())).to(X.dtype)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, X, W, eps, gemma, bug):
        inverse = (X.float().square().mean(-1, keepdim=True) + eps).rsqrt()
        ctx.save_for_backward(X, W, inverse)
        ctx.gemma, ctx.bug = gemma, bug
        return (X.float() * inverse * (W.float() + int(gemma))).to(X.dtype)

    @staticmethod
    def backward(ctx, d_out):
        X, W, inverse = ctx.saved_tensors
        normed, d_normed = X.float() * inverse, d_out.float() * (W.float() + int(ctx.gemma))
        d_x = inverse * (d_normed - normed * (d_normed * normed).mean(-1, keepdim=True))
        d_w = None if ctx.bug else (d_out.float() * normed).sum_to_size(W.shape).to(W.dtype)
        return d_x.to(X.dtype), d_w, None, None, None


def kernel(X, W, eps=1e-6, gemma=False, *, bug):
    return RmsNorm.apply(X, W, eps, gemma, bug)


def arguments(train_weight=False):
    return torch.randn(2, 21, 128).bfloat16().requires_grad_(), torch.rand(128).bfloat16().requires_grad_(train_weight)


TRIGGER = {"train_weight": True}
