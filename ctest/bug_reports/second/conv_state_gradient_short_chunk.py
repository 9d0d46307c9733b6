"""A very short chunk misroutes the state gradient. https://github.com/fla-org/flash-linear-attention/issues/1140"""

import torch


def reference(x, weight, bias=None, initial_state=None, output_final_state=False):
    dim, width = weight.shape
    state = x.new_zeros(len(x), dim, width) if initial_state is None else initial_state
    full = torch.cat([state.float(), x.float().mT], -1)
    y = torch.nn.functional.conv1d(full[..., 1:], weight.float()[:, None], groups=dim).mT
    y = (y if bias is None else y + bias.float()).to(x.dtype)
    return (y, full[..., -width:].to(x.dtype)) if output_final_state else y


class FinalState(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, state, bug):
        ctx.length, ctx.bug = x.shape[-1], bug
        return torch.cat([state, x], -1)[..., -state.shape[-1] :].clone()

    @staticmethod
    def backward(ctx, d_final):
        length, width = ctx.length, d_final.shape[-1]
        start = length - (width - 1)
        slot = torch.arange(length) - (max(start, 0) if ctx.bug else start) + 1
        d_x = torch.where(slot >= 0, d_final[..., slot.clamp(min=0)], 0)
        d_state = torch.zeros_like(d_final)
        if length < width and not ctx.bug:
            d_state[..., length:] = d_final[..., : width - length]
        return d_x, d_state, None


def kernel(x, weight, bias=None, initial_state=None, output_final_state=False, *, bug):
    (dim, width), length = weight.shape, x.shape[1]
    state = torch.zeros(len(x), dim, width) if initial_state is None else initial_state.float()
    tokens, taps = x.float().mT, weight.float()
    full = torch.cat([state, tokens], -1)
    y = sum(full[..., i + 1 : i + 1 + length] * taps[:, i, None] for i in range(width)).mT
    y = (y if bias is None else y + bias.float()).to(x.dtype)
    return (y, FinalState.apply(tokens, state, bug).to(x.dtype)) if output_final_state else y


def arguments(length=64):
    shapes = (2, length, 32), (32, 4), (32,), (2, 32, 4)
    return *(torch.randn(shape, requires_grad=True) for shape in shapes), True


TRIGGER = {"length": 2}
