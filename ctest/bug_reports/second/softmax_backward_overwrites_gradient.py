"""The softmax backward writes its result over the incoming gradient. https://github.com/NVIDIA/apex/issues/1430"""

import torch


def reference(inputs, mask, scale=1.0, residual=None):
    probs = (inputs.float() * scale).masked_fill(mask, -10000.0).softmax(-1)
    return (probs if residual is None else probs + residual.float()).to(inputs.dtype)


class MaskedSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, inputs, mask, scale, bug):
        probs = torch.where(mask, -10000.0, inputs * scale).softmax(-1)
        ctx.save_for_backward(probs, mask)
        ctx.scale, ctx.bug = scale, bug
        return probs.clone()

    @staticmethod
    def backward(ctx, d_out):
        probs, mask = ctx.saved_tensors
        d_out = d_out.contiguous()
        d_in = (ctx.scale * probs * (d_out - (d_out * probs).sum(-1, keepdim=True))).masked_fill(mask, 0)
        return d_out.copy_(d_in) if ctx.bug else d_in, None, None, None


def kernel(inputs, mask, scale=1.0, residual=None, *, bug):
    # The sum hands one gradient tensor to both of its terms.
    skip = None if residual is None else residual.float().clone()
    probs = MaskedSoftmax.apply(inputs.float(), mask, scale, bug)
    return (probs if skip is None else probs + skip).to(inputs.dtype)


def arguments(residual=False):
    inputs = torch.randn(2, 4, 24, 24).half().requires_grad_()
    args = inputs, torch.rand(2, 1, 24, 24) < 0.3, 2.0
    return (*args, torch.randn_like(inputs).requires_grad_()) if residual else args


TRIGGER = {"residual": True}
