"""Every row is scaled by the first token's incoming gradient. https://github.com/NVIDIA/TransformerEngine/pull/2139"""

import torch


def reference(inp, target, label_smoothing=0.0, reduce_loss=False, ignore_idx=-100):
    loss = torch.nn.functional.cross_entropy(
        inp.float().flatten(0, -2),
        target.flatten().long(),
        ignore_index=ignore_idx,
        reduction="mean" if reduce_loss else "none",
        label_smoothing=label_smoothing,
    )
    return loss if reduce_loss else loss.reshape(target.shape)


class TokenLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, target, ignored, smoothing, bug):
        logs, picked = logits.log_softmax(-1), target.masked_fill(ignored, 0)[:, None]
        loss = -logs.gather(1, picked)[:, 0]
        if smoothing > 0:
            loss = (1 - smoothing) * loss - smoothing * logs.mean(-1)
        slope = logs.exp() - smoothing / logs.shape[-1]
        slope.scatter_add_(1, picked, torch.full(picked.shape, smoothing - 1.0, dtype=slope.dtype))
        ctx.slope, ctx.ignored, ctx.bug = slope, ignored, bug
        return loss.masked_fill(ignored, 0)

    @staticmethod
    def backward(ctx, d_loss):
        d_logits = ctx.slope * (d_loss[:1] if ctx.bug else d_loss)[:, None]
        return d_logits.masked_fill(ctx.ignored[:, None], 0), None, None, None, None


def kernel(inp, target, label_smoothing=0.0, reduce_loss=False, ignore_idx=-100, *, bug):
    labels = target.flatten().long()
    ignored = labels == ignore_idx
    loss = TokenLoss.apply(inp.float().flatten(0, -2), labels, ignored, label_smoothing, bug)
    return loss.sum() / (~ignored).sum() if reduce_loss else loss.reshape(target.shape)


def arguments(reduce_loss=True):
    return torch.randn(2, 16, 320, requires_grad=True), torch.randint(320, (2, 16)), 0.0, reduce_loss


# The incoming gradient must also differ between tokens.
TRIGGER = {"reduce_loss": False}
