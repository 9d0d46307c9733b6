"""flash-linear-attention's Triton kernels. Sequences are [batch, position, head, feature]."""

import torch
import torch.nn.functional as F
from fla import ops
from fla.modules import activations
from fla.modules.causal_conv1d import causal_conv1d as conv
from fla.modules.fused_cross_entropy import cross_entropy_loss
from fla.modules.norm.fused_norm_gate import rms_norm_gated as norm_gated
from fla.modules.norm.l2norm import l2_norm
from fla.modules.norm.layernorm import layer_norm as norm
from fla.modules.rotary import rotary_embedding
from fla.ops import utils
from fla.ops.common import chunk_h
from torch import Tensor

from .entry import (
    Entry,
    angles,
    attention,
    delta_rule,
    delta_rule_arguments,
    labels,
    leaf,
    log_decays,
    rms_normed,
    silu_gated,
)
from .interpreter import tensor_range

# Its kernels call a tensor's method on a loop's counter.
chunk_h.range = tensor_range


def layer_norm() -> Entry:
    return Entry(
        norm,
        lambda x, w, b, residual: F.layer_norm(x + residual, x.shape[-1:], w, b),
        (leaf(2, 5, 48), leaf(48), leaf(48), leaf(2, 5, 48)),
    )


def rms_norm_gated() -> Entry:
    return Entry(
        lambda x, gate, w: norm_gated(x, gate, w, None),
        lambda x, gate, w: silu_gated(gate, rms_normed(x, w)),
        (leaf(2, 5, 48), leaf(2, 5, 48), leaf(48)),
    )


def l2norm() -> Entry:
    return Entry(l2_norm, lambda x: x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6), (leaf(2, 5, 3, 24),))


def swiglu() -> Entry:
    return Entry(activations.swiglu, silu_gated, tuple(leaf(2, 5, 48, dtype=torch.float16) for _ in range(2)))


def logsigmoid() -> Entry:
    return Entry(activations.logsigmoid, F.logsigmoid, (leaf(2, 5, 48),))


def rotary() -> Entry:
    def reference(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        cos, sin = cos[:, None], sin[:, None]
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    return Entry(rotary_embedding, reference, (leaf(2, 9, 3, 16), angles(9, 16).cos(), angles(9, 16).sin()))


def causal_conv1d() -> Entry:
    def reference(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return F.silu(F.conv1d(F.pad(x.mT, (w.shape[1] - 1, 0)), w[:, None], b, groups=len(w))).mT

    return Entry(
        lambda x, w, b: conv(x, w, b, activation="silu")[0], reference, (leaf(2, 9, 16), leaf(16, 4), leaf(16))
    )


def cross_entropy() -> Entry:
    def common_offset() -> tuple[Tensor, Tensor]:
        x, target = torch.tensor([[2816.0, 2808]]), torch.tensor([0])
        return cross_entropy_loss(x, target)[0], F.cross_entropy(x, target, reduction="none")

    return Entry(
        lambda x, target: cross_entropy_loss(x, target)[0],
        lambda x, target: F.cross_entropy(x, target, reduction="none"),
        (leaf(6, 40), labels(40, 6)),
        confirm=common_offset,
    )


def chunk_local_cumsum() -> Entry:
    return Entry(
        lambda g: utils.chunk_local_cumsum(g, 16),
        lambda g: torch.cat([chunk.cumsum(1) for chunk in g.split(16, 1)], 1),
        (torch.randn(2, 40, 3),),
    )


def solve_tril() -> Entry:
    """The inverse of I + A, for each head of one chunk. A is strictly lower triangular."""
    k = F.normalize(torch.randn(2, 3, 16, 32), dim=-1)
    return Entry(
        utils.solve_tril,
        lambda a: torch.linalg.inv(a.transpose(1, 2) + torch.eye(a.shape[-1])).transpose(1, 2),
        ((k @ k.mT).tril(-1).transpose(1, 2).contiguous(),),
    )


def fused_recurrent_hgrn() -> Entry:
    def reference(x: Tensor, g: Tensor) -> Tensor:
        states = [torch.zeros_like(x[:, 0])]
        for t in range(x.shape[1]):
            states.append(g[:, t].exp() * states[-1] + x[:, t])
        return torch.stack(states[1:], 1)

    return Entry(lambda x, g: ops.fused_recurrent_hgrn(x, g)[0], reference, (leaf(2, 9, 24), log_decays(2, 9, 24)))


def fused_recurrent_delta_rule() -> Entry:
    return Entry(
        lambda q, k, v, beta: ops.fused_recurrent_delta_rule(q, k, v, beta)[0], delta_rule, delta_rule_arguments(9)
    )


def chunk_simple_gla() -> Entry:
    def reference(q: Tensor, k: Tensor, v: Tensor, g: Tensor) -> Tensor:
        state = q.new_zeros(q.shape[0], q.shape[2], q.shape[3], v.shape[3])
        outputs = []
        for t in range(q.shape[1]):
            state = state * g[:, t, :, None, None].exp() + k[:, t, :, :, None] * v[:, t, :, None]
            outputs.append((q[:, t, :, :, None] * state).sum(-2) * q.shape[3] ** -0.5)
        return torch.stack(outputs, 1)

    args = (*(leaf(1, 20, 2, 16) for _ in range(3)), log_decays(1, 20, 2))
    return Entry(lambda q, k, v, g: ops.chunk_simple_gla(q, k, v, g)[0], reference, args)


def parallel_attn() -> Entry:
    return Entry(
        ops.parallel_attn,
        lambda q, k, v: attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)).transpose(1, 2),
        tuple(leaf(1, 20, 2, 16, dtype=torch.float16) for _ in range(3)),
    )


ENTRIES = [
    layer_norm,
    rms_norm_gated,
    l2norm,
    swiglu,
    logsigmoid,
    rotary,
    causal_conv1d,
    cross_entropy,
    chunk_local_cumsum,
    solve_tril,
    fused_recurrent_hgrn,
    fused_recurrent_delta_rule,
    chunk_simple_gla,
    parallel_attn,
]
