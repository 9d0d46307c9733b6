"""Rules of the ops that PyTorch calls only on a GPU, or has only for one."""

from typing import Any

import torch

from ...building.formulas import matmul
from ...building.values import Untraceable, Value, concatenate
from ..rules import KNOWN, Call, named, rule
from ..torch_builder import FLOAT_TYPES
from .attention import Attention, Causal
from .layers import convolved

# Their tensors have the positions before the heads.
ATTENTION_BY_POSITION = ("_flash_attention_forward", "_efficient_attention_forward")
# Their causal mask ends in the lower right corner, unlike that of scaled_dot_product_attention.
FLASH_ATTENTION = ("_scaled_dot_product_flash_attention", "_flash_attention_forward")
ATTENTION_BIASES = ("attn_bias", "attn_mask", "bias")
# An attention op may have any value for these. Each other argument must be unset.
ATTENTION_ARGUMENTS = {
    *("query", "key", "value", "scale", "is_causal", "custom_mask_type", "enable_gqa", *ATTENTION_BIASES),
    # They only size or split the work, or ask for a further result.
    *("max_q", "max_k", "max_seqlen_q", "max_seqlen_k", "num_splits", "compute_log_sumexp", "return_debug_mask"),
}
# The numbers of TensorWise and RowWise in torch.nn.functional.ScalingType.
SCALING_WITHOUT_BLOCKS = ([0], [1])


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
    return argument is None or (name, argument) in (
        ("dropout_p", 0),
        ("window_size_left", -1),
        ("window_size_right", -1),
    )


@rule(
    *FLASH_ATTENTION,
    *(f"_scaled_dot_product_{kind}" for kind in ("efficient_attention", "cudnn_attention")),
    *(f"_scaled_dot_product_{kind}" for kind in ("fused_attention_overrideable", "attention_math_for_mps")),
    *("_efficient_attention_forward", "_cudnn_attention_forward"),
)
def attention(call: Call, q: Value, k: Value, v: Value, *arguments: Any, **options: Any) -> tuple[Value, Value | None]:
    given = named(call.op, (q, k, v, *arguments), options)
    for name, argument in given.items():
        if name not in ATTENTION_ARGUMENTS and not is_unset(name, argument):
            raise Untraceable(f"{call.op} is unknown with {name}")
    real = named(call.op, call.real_arguments, call.real_options)
    bias, real_bias = next(((given[name], real[name]) for name in ATTENTION_BIASES if name in given), (None, None))
    if bias and not bias.is_float:
        raise Untraceable(f"{call.op} is unknown with a mask that is no float")
    causal = Causal(given.get("custom_mask_type", 0))
    if given.get("is_causal"):
        causal = Causal.LOWER_RIGHT if call.name in FLASH_ATTENTION else Causal.UPPER_LEFT
    axes = (0, 2, 1, 3) if call.name in ATTENTION_BY_POSITION else range(len(q.shape))
    fused = Attention(call, q.permute(axes), k.permute(axes), v.permute(axes), causal, given["scale"], bias, real_bias)
    # The second result of Apple's op is its weights.
    return fused.output().permute(axes), None if call.name.endswith("mps") else fused.logsumexp()


@rule("_scaled_mm")
def scaled_product(call: Call, x: Value, y: Value, *arguments: Any, **options: Any) -> Any:
    given = named(call.op, (x, y, *arguments), options)
    if given["scale_result"] and call.dtype not in FLOAT_TYPES:  # it counts only for a float8 result
        raise Untraceable(f"{call.op} is unknown with scale_result")
    return dequantised_product(call, x, y, given["scale_a"], given["scale_b"], given["bias"])


@rule("_scaled_mm_v2")
def scaled_product_by_recipe(call: Call, x: Value, y: Value, *arguments: Any, **options: Any) -> Any:
    given = named(call.op, (x, y, *arguments), options)
    if given["contraction_dim"] or any(given[name] not in SCALING_WITHOUT_BLOCKS for name in ("recipe_a", "recipe_b")):
        return NotImplemented
    return dequantised_product(call, x, y, given["scale_a"][0], given["scale_b"][0], given["bias"])


def dequantised_product(call: Call, x: Value, y: Value, x_scale: Value, y_scale: Value, bias: Value | None) -> Value:
    """Each operand has one scale, or one for each row of x and each column of y."""
    rows, columns = call.shape
    out = matmul(x.to(torch.float32), y.to(torch.float32))
    for scale, shape in ((x_scale, (rows, 1)), (y_scale, (1, columns))):
        if scale.count != 1 and scale.shape != shape:
            raise Untraceable(f"{call.op} is unknown with scales for blocks")
        out = out * scale.reshape([] if scale.count == 1 else shape)
    return out + bias.reshape([columns]) if bias else out


@rule("_grouped_mm")
def grouped_product(call: Call, x: Value, y: Value, ends: Value | None = None, bias: Any = None, *_: Any) -> Any:
    """An operand with three axes has a matrix for each group. A single matrix is cut at the groups' ends."""
    x, y = x.to(call.dtype), y.to(call.dtype)
    if ends is None or bias:
        return NotImplemented if bias else matmul(x, y)
    call.assume(call.real_arguments[2])
    edges = [0, *call.real_arguments[2].tolist()]
    cuts_sums = len(x.shape) == len(y.shape)
    axis = 0 if len(y.shape) == 3 else 1
    if not cuts_sums and edges[-1] != call.shape[axis]:
        raise Untraceable(f"{call.op} leaves the entries after its last group undefined")

    def part(operand: Value, group: int, cut: int) -> Value:
        if len(operand.shape) == 3:
            return operand.narrow(0, group, 1).reshape(operand.shape[1:])
        return operand.narrow(cut, edges[group], edges[group + 1] - edges[group])

    products = [
        matmul(part(x, group, int(cuts_sums)), part(y, group, int(not cuts_sums))) for group in range(ends.count)
    ]
    return concatenate(products, 0 if cuts_sums else axis)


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
