"""Cross entropy stores its gradient over its input, which a softmax before it has saved for its own backward.
https://github.com/linkedin/Liger-Kernel/pull/1251"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(hidden, weight, target, softmax=False, ignore_index=-100):
    logits = wide(hidden) @ wide(weight).T
    logits = logits.softmax(-1) if softmax else logits
    return F.cross_entropy(logits, target, ignore_index=ignore_index).to(hidden.dtype)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, target, ignore_index, bug):
        valid = target != ignore_index
        column, logs = torch.where(valid, target, 0).long()[:, None], logits.log_softmax(-1)
        loss = torch.where(valid, -logs.gather(1, column)[:, 0], 0).sum() / valid.sum()
        slope = logs.exp() - torch.zeros_like(logs).scatter(1, column, 1.0)
        # A store through the raw pointer leaves the version counter as it was.
        ctx.buffer = logits.data if bug else torch.empty_like(logits)
        ctx.buffer.copy_(slope * valid[:, None] / valid.sum().clamp(min=1))
        return loss

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad):
        return ctx.buffer * grad, None, None, None


def kernel(hidden, weight, target, softmax=False, ignore_index=-100, *, bug):
    if hidden.dim() != 2 or target.dim() != 1:
        raise ValueError("expected rows and one class index for each")
    logits = wide(hidden) @ wide(weight).T
    logits = logits.softmax(-1) if softmax else logits
    return CrossEntropy.apply(logits, target, ignore_index, bug).to(hidden.dtype)


def arguments(softmax=False):
    return torch.randn(8, 16), torch.randn(32, 16) / 4, torch.randint(32, (8,)), softmax


TRIGGER = {"softmax": True}
