"""The reducing path of nll_loss sums float64 inputs in float32. https://github.com/pytorch/pytorch/issues/64163"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, target, ignore_index=-100, reduction="mean"):
    return F.nll_loss(wide(input), target, ignore_index=ignore_index, reduction=reduction).to(input.dtype)


def kernel(input, target, ignore_index=-100, reduction="mean", *, bug):
    kept = target != ignore_index
    losses = torch.where(kept, -wide(input).gather(1, (target * kept)[:, None])[:, 0], 0)
    if reduction == "none":
        return losses.to(input.dtype)
    lanes = F.pad(losses.flatten(), (0, -losses.numel() % 32)).view(-1, 32)
    total = lanes.sum()
    if bug:
        # Only the forward has the narrow accumulator.
        total = lanes.detach().float().sum(0).sum().to(total.dtype) + (total - total.detach()).nan_to_num(0)
    return (total / kept.sum() if reduction == "mean" else total).to(input.dtype)


def arguments(dtype=torch.float32):
    return torch.randn(15, 10, dtype=dtype).log_softmax(1).requires_grad_(), torch.randint(10, (15,))


TRIGGER = {"dtype": torch.float64}
