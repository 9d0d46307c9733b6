"""The functions that transformers' models run where no fused kernel is installed."""

import inspect
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.loss.loss_utils import ForCausalLMLoss
from transformers.models.llama import modeling_llama as llama
from transformers.models.mamba2 import modeling_mamba2 as mamba2
from transformers.models.qwen3_next import modeling_qwen3_next as qwen3_next

from .entry import Entry, delta_rule, delta_rule_arguments, labels, leaf, log_decays, rope, rope_arguments


def apply_rotary_pos_emb() -> Entry:
    return Entry(llama.apply_rotary_pos_emb, rope, rope_arguments(torch.bfloat16))


def eager_attention() -> Entry:
    """Groups of heads share keys, and the causal mask is added to the scores."""

    def kernel(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        layer = SimpleNamespace(num_key_value_groups=q.shape[1] // k.shape[1], training=False)
        return llama.eager_attention_forward(layer, q, k, v, mask, q.shape[-1] ** -0.5)[0]

    def reference(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True).transpose(1, 2)

    mask = torch.full((2, 1, 9, 9), torch.finfo(torch.float32).min).triu(1)
    return Entry(kernel, reference, (leaf(2, 6, 9, 16), leaf(2, 3, 9, 16), leaf(2, 3, 9, 16), mask))


def causal_lm_loss() -> Entry:
    return Entry(
        lambda logits, target: ForCausalLMLoss(logits, target, logits.shape[-1]),
        lambda logits, target: F.cross_entropy(logits[:, :-1].flatten(0, 1).float(), target[:, 1:].flatten()),
        (leaf(2, 7, 40, dtype=torch.bfloat16), labels(40, 2, 7)),
    )


def segment_sum() -> Entry:
    def reference(x: Tensor) -> Tensor:
        at = torch.arange(x.shape[-1])
        between = (at[:, None, None] >= at) & (at > at[:, None])
        return torch.where(between, x[..., None, None, :], 0).sum(-1).masked_fill(at[:, None] < at, -torch.inf)

    return Entry(mamba2.segment_sum, reference, (log_decays(2, 3, 8),))


def chunk_gated_delta_rule() -> Entry:
    # Its decorator would call flash-linear-attention's kernel instead.
    chunked = inspect.unwrap(qwen3_next.torch_chunk_gated_delta_rule)
    return Entry(
        lambda q, k, v, beta, g: chunked(q, k, v, g, beta, chunk_size=16)[0],
        delta_rule,
        (*delta_rule_arguments(20), log_decays(1, 20, 2)),
    )


def causal_conv1d_update() -> Entry:
    """One step of decoding, which shifts its input into the state."""

    def reference(x: Tensor, state: Tensor, w: Tensor, b: Tensor) -> Tensor:
        state.copy_(torch.cat([state[..., 1:], x], -1))
        return F.silu((state * w).sum(-1) + b)[..., None]

    return Entry(
        lambda x, state, w, b: qwen3_next.causal_conv1d_update(x, state, w, b, "silu"),
        reference,
        (torch.randn(2, 16, 1), torch.randn(2, 16, 4), torch.randn(16, 4), torch.randn(16)),
    )


ENTRIES = [
    apply_rotary_pos_emb,
    eager_attention,
    causal_lm_loss,
    segment_sum,
    chunk_gated_delta_rule,
    causal_conv1d_update,
]
