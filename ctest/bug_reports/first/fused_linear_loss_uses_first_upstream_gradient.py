"""All rows are scaled by the first row's upstream gradient. https://github.com/linkedin/Liger-Kernel/issues/968"""

import torch
import torch.nn.functional as F


def reference(input, weight, target, ignore_index=-100, reduction="mean"):
    return F.cross_entropy(input @ weight.T, target, ignore_index=ignore_index, reduction=reduction)


class RowLosses(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, weight, target, ignore_index, bug):
        losses, d_logits = [], []
        for rows, labels in zip(input.split(64), target.split(64)):
            kept = (labels != ignore_index)[:, None]
            labels = labels[:, None].long() * kept
            log_p = (rows @ weight.T).log_softmax(-1)
            losses.append(torch.where(kept, -log_p.gather(1, labels), 0)[:, 0])
            d_logits.append((log_p.exp() - torch.zeros_like(log_p).scatter(1, labels, 1)) * kept)
        ctx.save_for_backward(input, weight, torch.cat(d_logits))
        ctx.bug = bug
        return torch.cat(losses)

    @staticmethod
    def backward(ctx, grad):
        input, weight, d_logits = ctx.saved_tensors
        d_logits = d_logits * (grad[:1] if ctx.bug else grad)[:, None]
        return d_logits @ weight, d_logits.T @ input, None, None, None


def kernel(input, weight, target, ignore_index=-100, reduction="mean", *, bug):
    wide = torch.promote_types(input.dtype, torch.float32)
    loss = RowLosses.apply(input.to(wide), weight.to(wide), target, ignore_index, bug)
    if reduction != "none":
        loss = loss.sum() / ((target != ignore_index).sum().clamp(min=1) if reduction == "mean" else 1)
    if reduction == "mean" and (target == ignore_index).all():
        loss = loss + torch.nan
    return loss.to(input.dtype)


def arguments(reduction="mean"):
    input, weight = torch.randn(8, 10, requires_grad=True), torch.randn(15, 10, requires_grad=True)
    return input, weight, torch.randint(15, (8,)), -100, reduction


TRIGGER = {"reduction": "none"}
