"""Rules of the ops that PyTorch calls only on a GPU, or has only for one."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch

from ...building.values import Untraceable, Value
from ..rules import KNOWN, Call, named, rule
from .attention import Attention, Causal
from .layers import convolved

# Their tensors have the positions before the heads.
ATTENTION_BY_POSITION = ("_flash_attention", "_efficient_attention")
# Their causal mask ends in the lower right corner, unlike that of scaled_dot_product_attention.
FLASH_ATTENTION = ("_scaled_dot_product_flash_attention", "_flash_attention")
ATTENTION_BIASES = ("attn_bias", "attn_mask", "bias")
# An attention op may have any value for these. Each other argument must be unset.
ATTENTION_ARGUMENTS = {
    *("query", "key", "value", "scale", "is_causal", "custom_mask_type", "enable_gqa", *ATTENTION_BIASES),
    # They only size or split the work, or ask for a further result.
    *("max_q", "max_k", "max_seqlen_q", "max_seqlen_k", "num_splits", "compute_log_sumexp", "return_debug_mask"),
    # Those of a backward. Without dropout, it draws no numbers.
    *("grad_out", "grad_out_", "out", "logsumexp", "grad_input_mask", "bias_requires_grad", "num_splits_key"),
    *("philox_seed", "philox_offset", "rng_state", "unused", "shared_storage_dqdkdv"),
}


@rule("native_dropout", "_fused_dropout")
def dropout(call: Call, x: Value, *arguments: Any, **options: Any) -> Any:
    """The mask depends on no input, so it is a constant."""
    given = named(call.op, (x, *arguments), options)
    if given.get("train") is False:
        return x, KNOWN
    kept = given["p"] if call.name == "_fused_dropout" else 1 - given["p"]
    return masked_scale(call, x, call.graph.constant(call.real_results[1]), 1 / kept if kept else 0), KNOWN


@rule("_masked_scale")
def masked_scale(call: Call, x: Value, mask: Value, scale: float) -> Value:
    return x * mask.to(torch.bool).where(call.selected(scale), 0)


@rule(
    *(f"{library}_convolution{kind}" for library in ("cudnn", "miopen") for kind in ("", "_relu", "_add_relu")),
    *(f"{library}_convolution_transpose" for library in ("cudnn", "miopen", "_mps")),
    *("miopen_depthwise_convolution", "_conv_depthwise2d", "conv_depthwise3d", "_mps_convolution"),
    "convolution_overrideable",
)
def convolution(call: Call, x: Value, *arguments: Any, **options: Any) -> Value:
    given = named(call.op, (x, *arguments), options)
    out = convolved(call, x, given)
    if given.get("z"):
        out = out.widened() + given["z"].widened() * (1 if given["alpha"] is None else given["alpha"])
    return out.apply("relu") if call.name.endswith("relu") else out


def is_unset(name: str, argument: Any) -> bool:
    if isinstance(argument, Value):
        return argument.count == 0
    return argument is None or (name, argument) in (
        ("dropout_p", 0),
        ("window_size_left", -1),
        ("window_size_right", -1),
    )


def attention_of(call: Call, given: dict[str, Any]) -> tuple[Attention, Sequence[int]]:
    """And the order of axes that leads from the op's tensors to its own, and back."""
    for name, argument in given.items():
        if name not in ATTENTION_ARGUMENTS and not is_unset(name, argument):
            raise Untraceable(f"{call.op} is unknown with {name}")
    real = named(call.op, call.real_arguments, call.real_options)
    bias, real_bias = next(((given[name], real[name]) for name in ATTENTION_BIASES if name in given), (None, None))
    if bias and not bias.is_float:
        raise Untraceable(f"{call.op} is unknown with a mask that is no float")
    kind, causal = (
        call.name.removesuffix("_forward").removesuffix("_backward"),
        Causal(given.get("custom_mask_type", 0)),
    )
    if given.get("is_causal"):
        causal = Causal.LOWER_RIGHT if kind in FLASH_ATTENTION else Causal.UPPER_LEFT
    axes = (0, 2, 1, 3) if kind in ATTENTION_BY_POSITION else range(len(given["query"].shape))
    q, k, v = (given[name].permute(axes) for name in ("query", "key", "value"))
    return Attention(call, q, k, v, causal, given["scale"], bias, real_bias), axes


@rule(
    *(f"_scaled_dot_product_{kind}" for kind in ("flash_attention", "efficient_attention", "cudnn_attention")),
    *(f"_scaled_dot_product_{kind}" for kind in ("fused_attention_overrideable", "attention_math_for_mps")),
    *("_flash_attention_forward", "_efficient_attention_forward", "_cudnn_attention_forward"),
)
def attention(call: Call, *arguments: Any, **options: Any) -> tuple[Value, Value | None]:
    fused, axes = attention_of(call, named(call.op, arguments, options))
    # The second result of Apple's op is its weights.
    return fused.output().permute(axes), None if call.name.endswith("mps") else fused.logsumexp()


@rule(
    *(
        f"{prefix}_{kind}_attention_backward"
        for prefix in ("", "_scaled_dot_product")
        for kind in ("flash", "efficient", "cudnn")
    ),
    "_scaled_dot_product_fused_attention_overrideable_backward",
)
def attention_backward(call: Call, *arguments: Any, **options: Any) -> tuple[Value | None, ...]:
    """It reads the logsumexp as the forward has padded it."""
    given = named(call.op, arguments, options)
    fused, axes = attention_of(call, given)
    sums, (*heads, rows, _) = given["logsumexp"], fused.q.shape
    sums = sums.reshape([*heads, sums.count // max(math.prod(heads), 1)]).narrow(len(heads), 0, rows)
    d = given.get("grad_out") or given["grad_out_"]
    *of_inputs, of_scores = fused.gradients(d.permute(axes), given["out"].permute(axes), sums)
    gradients = [*(gradient.permute(axes) for gradient in of_inputs), of_scores]
    wanted = given.get("grad_input_mask") or [True, True, True, given.get("bias_requires_grad")]
    if len(call.real_results) == sum(map(bool, wanted)):
        gradients = list(itertools.compress(gradients, wanted))
    # A mask that is broadcast gets a sum, which PyTorch takes outside the op.
    return tuple(own if own.count == real.numel() else None for own, real in zip(gradients, call.real_results))


def gates_of(sums: Value, bias: Value | None, count: int) -> list[Value]:
    sums = sums + bias if bias else sums
    width = sums.shape[1] // count
    return [sums.narrow(1, gate * width, width) for gate in range(count)]


# The cells are not widened. Their backward reads the gates as they were stored, in the inputs' dtype.
@rule("_thnn_fused_lstm_cell")
def lstm_cell(
    call: Call, of_input: Value, of_hidden: Value, cell: Value, input_bias: Any = None, hidden_bias: Any = None
) -> tuple[Value, Value]:
    pairs = zip(gates_of(of_input, input_bias, 4), gates_of(of_hidden, hidden_bias, 4))
    admit, keep, candidate, emit = (first + second for first, second in pairs)
    cell = keep.apply("sigmoid") * cell + admit.apply("sigmoid") * candidate.apply("tanh")
    return emit.apply("sigmoid") * cell.apply("tanh"), cell


@rule("_thnn_fused_gru_cell")
def gru_cell(
    call: Call, of_input: Value, of_hidden: Value, hidden: Value, input_bias: Any = None, hidden_bias: Any = None
) -> Value:
    reset, update, new = zip(gates_of(of_input, input_bias, 3), gates_of(of_hidden, hidden_bias, 3))
    candidate = (new[0] + (reset[0] + reset[1]).apply("sigmoid") * new[1]).apply("tanh")
    return candidate + (update[0] + update[1]).apply("sigmoid") * (hidden - candidate)
