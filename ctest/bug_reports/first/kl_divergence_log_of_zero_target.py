"""The KL divergence is NaN where a target is zero. https://github.com/linkedin/Liger-Kernel/pull/262"""

import torch
import torch.nn.functional as F


def reference(y_pred, y_true, reduction="batchmean", log_target=False):
    return F.kl_div(y_pred, y_true, reduction=reduction, log_target=log_target)


def kernel(y_pred, y_true, reduction="batchmean", log_target=False, *, bug):
    dtype = torch.promote_types(y_pred.dtype, y_true.dtype)
    wide = torch.promote_types(dtype, torch.float32)
    preds, trues = torch.broadcast_tensors(y_pred.to(wide), y_true.to(wide))
    blocks = []
    for y, t in zip(preds.split(16384, -1), trues.split(16384, -1)):
        if log_target:
            blocks.append(t.exp() * (t - y))
        else:
            blocks.append((t * t.log() if bug else torch.xlogy(t, t)) - t * y)
    loss = torch.cat(blocks, -1)
    if reduction != "none":
        loss = loss.sum(-1).sum() / {"batchmean": len(y_pred), "mean": loss.numel(), "sum": 1}[reduction]
    return loss.to(dtype)


def arguments(padded=0):
    logits = torch.randn(8, 128)
    logits[:, 128 - padded :] = -torch.inf
    return torch.randn(8, 128).log_softmax(-1).requires_grad_(), logits.softmax(-1)


TRIGGER = {"padded": 5}
