"""The general broadcast path in the backward of multiply adds up the gradient in the operand's low precision.
https://github.com/PaddlePaddle/Paddle/pull/74198"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(x, y):
    return (wide(x) * wide(y)).to(torch.result_type(x, y))


def gather(products, operand, bug):
    shape = (1,) * (products.dim() - operand.dim()) + operand.shape
    summed = [d for d in range(products.dim()) if shape[d] != products.shape[d]]
    kept = [d for d in range(products.dim()) if d not in summed and shape[d] != 1]
    # The fast paths, which add in float, need the kept axes to lie together.
    general = kept and any(kept[0] < d < kept[-1] for d in summed)
    if not (bug and general):
        return products.sum_to_size(operand.shape).to(operand.dtype)
    total = operand.new_zeros(operand.shape)
    for term in products.movedim(summed, list(range(len(summed)))).flatten(0, len(summed) - 1):
        total = total + term.reshape(operand.shape).to(operand.dtype)
    return total


class Multiply(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, bug):
        ctx.save_for_backward(x, y)
        ctx.bug = bug
        return (wide(x) * wide(y)).to(torch.result_type(x, y))

    @staticmethod
    def backward(ctx, grad):
        x, y = ctx.saved_tensors
        return gather(wide(grad) * wide(y), x, ctx.bug), gather(wide(grad) * wide(x), y, ctx.bug), None


def kernel(x, y, *, bug):
    return Multiply.apply(x, y, bug)


def arguments(length=6, other=(16,), dtype=torch.float32):
    return tuple(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((4, length, 16), other))


TRIGGER = {"length": 1024, "other": (4, 1, 16), "dtype": torch.bfloat16}
