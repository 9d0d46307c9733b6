"""The total variation loss has a gradient where p equals q. https://github.com/linkedin/Liger-Kernel/issues/1373"""

import torch


def reference(p, q, reduction="batchmean"):
    loss = (p - q).abs() / 2
    if reduction == "none":
        return loss
    return loss.sum() / {"batchmean": len(p), "mean": loss.numel(), "sum": 1}[reduction]


class Distance(torch.autograd.Function):
    @staticmethod
    def forward(ctx, p, q, bug):
        below = -0.5 if bug else torch.where(p < q, -0.5, 0.0)
        ctx.save_for_backward(torch.where(p > q, 0.5, below).to(p.dtype))
        return 0.5 * (p - q).abs()

    @staticmethod
    def backward(ctx, grad):
        d_p = grad * ctx.saved_tensors[0]
        return d_p, -d_p, None


def kernel(p, q, reduction="batchmean", *, bug):
    dtype = torch.promote_types(p.dtype, q.dtype)
    wide = torch.promote_types(dtype, torch.float32)
    loss = Distance.apply(*torch.broadcast_tensors(p.to(wide), q.to(wide)), bug)
    if reduction != "none":
        loss = loss.sum(-1).sum() / {"batchmean": len(p), "mean": loss.numel(), "sum": 1}[reduction]
    return loss.to(dtype)


def arguments(same=False):
    p = torch.randn(8, 100).softmax(-1)
    q = p.clone() if same else torch.randn(8, 100).softmax(-1)
    return p.requires_grad_(), q


TRIGGER = {"same": True}
