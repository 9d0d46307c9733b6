"""The gradient of gather leaves the outer index out of its read address and so repeats the first slice.
https://github.com/PaddlePaddle/Paddle/pull/73317"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, index, axis=0):
    return wide(x).index_select(axis, index).to(x.dtype)


class Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, index, bug):
        ctx.save_for_backward(index)
        ctx.shape, ctx.bug = x.shape, bug
        return x[:, index]

    @staticmethod
    def backward(ctx, grad):
        outer, count, inner = grad.shape
        address = torch.arange(count)[:, None] * inner + torch.arange(inner)
        address = address + torch.arange(outer)[:, None, None] * (0 if ctx.bug else count * inner)
        return grad.new_zeros(ctx.shape).index_add(1, ctx.saved_tensors[0], grad.flatten()[address]), None, None


def kernel(x, index, axis=0, *, bug):
    if not x.dim():
        raise ValueError("expected at least one dimension")
    axis, index = axis % x.dim(), index.flatten()
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    out = Gather.apply(wide(x).reshape(before.numel(), x.shape[axis], after.numel()), index, bug)
    return out.reshape(*before, len(index), *after).to(x.dtype)


def arguments(axis=0):
    return torch.randn(8, 10), torch.tensor([1, 3, 5]), axis


TRIGGER = {"axis": 1}
