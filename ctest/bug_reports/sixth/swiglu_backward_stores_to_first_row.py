"""The backward of SwiGLU advances its input pointers by the row but not its output pointers.
https://github.com/ByteDance-Seed/Triton-distributed/pull/185"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(gate, up):
    return (F.silu(wide(gate)) * wide(up)).to(gate.dtype)


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up, bug):
        ctx.save_for_backward(gate, up)
        ctx.bug = bug
        return gate * gate.sigmoid() * up

    @staticmethod
    def backward(ctx, grad):
        gate, up = ctx.saved_tensors
        sigmoid, rows = gate.sigmoid(), len(gate)
        results = grad * up * sigmoid * (1 + gate * (1 - sigmoid)), grad * gate * sigmoid
        # One program per row. The last store to a row stays; rows never stored to read as zero.
        writer = {row * (0 if ctx.bug else 1): row for row in range(rows)}
        target, source = (torch.tensor(list(part), dtype=torch.long) for part in (writer, writer.values()))
        return *(torch.zeros_like(r).index_copy(0, target, r[source]) for r in results), None


def kernel(gate, up, *, bug):
    a, b = torch.broadcast_tensors(wide(gate), wide(up))
    matrix = a.shape[:-1].numel(), a.shape[-1:].numel()
    return SwiGLU.apply(a.reshape(matrix), b.reshape(matrix), bug).reshape(a.shape).to(gate.dtype)


def arguments(rows=1):
    return torch.randn(rows, 128, requires_grad=True), torch.randn(rows, 128, requires_grad=True)


TRIGGER = {"rows": 8}
