"""References of the ops that run a whole layer of a transformer, as torch.nn does for inference."""

import math
from collections.abc import Callable
from typing import Any

import torch
from opvet_bridge.tracing.rules import named
from torch.nn import functional

ATTENTION = torch.ops.aten._native_multi_head_attention.default
ENCODER = torch.ops.aten._transformer_encoder_layer_fwd.default
MASK_OF_PADDING = 1  # the `mask_type` of one with the axes of the batch and the keys


def attended(inputs: list[torch.Tensor], heads: int, given: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
    """The output and the weights."""
    q, k, v = (
        functional.linear(*operands).unflatten(-1, (heads, -1)).transpose(1, 2)
        for operands in zip(inputs, given["qkv_weight"].chunk(3), given["qkv_bias"].chunk(3))
    )
    scores = (q / math.sqrt(q.shape[-1])) @ k.mT
    if (mask := given["mask"]) is not None:
        mask = mask[:, None, None] if given["mask_type"] == MASK_OF_PADDING and mask.ndim == 2 else mask
        scores = scores.masked_fill(mask != 0, -math.inf)
    weights = scores.softmax(-1)
    return functional.linear(
        (weights @ v).transpose(1, 2).flatten(2), given["proj_weight"], given["proj_bias"]
    ), weights


def attention(*args: Any, **kwargs: Any) -> tuple[torch.Tensor, torch.Tensor]:
    given = named(ATTENTION, args, kwargs)
    out, weights = attended([given["query"], given["key"], given["value"]], given["num_head"], given)
    return out, weights.mean(1) if given["average_attn_weights"] else weights


def encoder_layer(*args: Any, **kwargs: Any) -> torch.Tensor:
    given = named(ENCODER, args, kwargs)

    def norm(x: torch.Tensor, number: int) -> torch.Tensor:
        weight, bias = given[f"norm_weight_{number}"], given[f"norm_bias_{number}"]
        return functional.layer_norm(x, x.shape[-1:], weight, bias, given["eps"])

    def feed_forward(x: torch.Tensor) -> torch.Tensor:
        hidden = functional.linear(x, given["ffn_weight_1"], given["ffn_bias_1"])
        hidden = functional.gelu(hidden) if given["use_gelu"] else hidden.relu()
        return functional.linear(hidden, given["ffn_weight_2"], given["ffn_bias_2"])

    x = given["src"]
    for number, block in enumerate([lambda x: attended([x] * 3, given["num_heads"], given)[0], feed_forward], 1):
        x = x + block(norm(x, number)) if given["norm_first"] else norm(x + block(x), number)
    return x


WHOLE_LAYERS: dict[Any, Callable[..., Any]] = {ATTENTION: attention, ENCODER: encoder_layer}
