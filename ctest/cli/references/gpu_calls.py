"""Calls of the ops that only a GPU has, each beside the same in plain PyTorch, which takes a fault as well."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F

aten = torch.ops.aten


class Pair(NamedTuple):
    op: str
    shapes: list
    reference: Callable  # of the op and the inputs
    kernel: Callable  # of whether to be wrong, and the inputs in float32
    dtypes: tuple = ("float32", "float16")
    has_gradient: bool = True
    out_dtype: torch.dtype | None = None

    def find_op(self):
        packet, _, overload = self.op.partition(".")
        return getattr(getattr(aten, packet, None), overload or "default", None)


PAIRS = {}


def _add(op, *fields, variant="", **options):
    pair = Pair(op, *fields, **options)
    if pair.find_op():
        PAIRS[op.strip("_").replace(".", "_") + variant] = pair


def _dropped(wrong, x):
    return F.dropout(x, 0.25) * (0.75 if wrong else 1)


def _kept(wrong, x):
    return x * (torch.rand(x.shape) < 0.75) / (0.25 if wrong else 0.75)


_add("native_dropout", [[4, 9]], lambda op, x: op(x, 0.25, True)[0], _dropped)
_add("native_dropout", [[4, 9]], lambda op, x: op(x, 0.25, None)[1] * x / 0.75, _dropped, variant="_mask")
_add(
    "native_dropout",
    [[4, 9]],
    lambda op, x: op(x, 0.25, False)[0],
    lambda wrong, x: x / (1 - wrong / 4),
    variant="_off",
)
_add("native_dropout", [[4, 9]], lambda op, x: op(x, 1.0, True)[0], lambda wrong, x: x * wrong, variant="_all")
_add(
    "dropout",
    [[4, 9]],
    lambda op, x: torch.inference_mode()(op)(x, 0.25, True).clone(),
    _dropped,
    variant="_in_inference_mode",
    has_gradient=False,
)
_add("_fused_dropout", [[4, 9]], lambda op, x: op(x, 0.75)[0], _kept)
_add("_masked_scale", [[4, 9]], lambda op, x: op(x, (torch.rand(4, 9) < 0.75).byte(), 1 / 0.75), _kept)

# The stride, the padding and the dilation all differ, so that no two can change places.
S, P, D, EXTRA = [2, 3], [1, 2], [2, 1], [1, 0]
GROUPED = [[2, 4, 5, 4], [4, 2, 2, 3], [4]]
DEPTHWISE = [[2, 2, 5, 4], [4, 1, 2, 3], [4]]


def _convolved(wrong, x, w, b=None):
    return F.conv2d(x, w.flip(-1) if wrong else w, b, S, P, D, 2)


def _spread(wrong, x, w, b=None):
    return F.conv_transpose2d(x, w.flip(-1) if wrong else w, b, S, P, EXTRA, 2, D)


NO = (False, False)
_add("cudnn_convolution", GROUPED[:2], lambda op, x, w: op(x, w, P, S, D, 2, *NO, False), _convolved)
_add("miopen_convolution", GROUPED, lambda op, *xwb: op(*xwb, P, S, D, 2, *NO), _convolved)
_add("miopen_depthwise_convolution", DEPTHWISE, lambda op, *xwb: op(*xwb, P, S, D, 2, *NO), _convolved)
_add("_mps_convolution", GROUPED, lambda op, *xwb: op(*xwb, P, S, D, 2), _convolved)
_add("convolution_overrideable", GROUPED, lambda op, *xwb: op(*xwb, S, P, D, False, [0, 0], 2), _convolved)
_add("_convolution", GROUPED, lambda op, *xwb: op(*xwb, S, P, D, True, EXTRA, 2, *NO, *NO), _spread, ("float32",))
_add("mkldnn_convolution", GROUPED, lambda op, *xwb: op(*xwb, P, S, D, 2), _convolved, ("float32",))
_add("_conv_depthwise2d", DEPTHWISE, lambda op, x, w, b: op(x, w, [2, 3], b, S, P, D), _convolved)
_add(
    "conv_depthwise3d",
    DEPTHWISE,
    lambda op, x, w, b: op(x[..., None], w[..., None], [2, 3, 1], b, [*S, 1], [*P, 0], [*D, 1])[..., 0],
    _convolved,
)
_add("cudnn_convolution_transpose", GROUPED[:2], lambda op, x, w: op(x, w, P, EXTRA, S, D, 2, *NO, False), _spread)
_add("_mps_convolution_transpose", GROUPED[:2], lambda op, x, w: op(x, w, P, EXTRA, S, D, 2), _spread)
_add("miopen_convolution_transpose", GROUPED, lambda op, *xwb: op(*xwb, P, EXTRA, S, D, 2, *NO), _spread)
for _library in ("cudnn", "miopen"):
    _add(
        f"{_library}_convolution_relu",
        GROUPED,
        lambda op, *xwb: op(*xwb, S, P, D, 2),
        lambda wrong, *xwb: F.leaky_relu(_convolved(False, *xwb), 0.1 * wrong),
    )
    _add(
        f"{_library}_convolution_add_relu",
        [[2, 4, 3, 2], *GROUPED],
        lambda op, z, x, w, b: op(x, w, z, 0.5, b, S, P, D, 2),
        lambda wrong, z, *xwb: (_convolved(False, *xwb) + z * (1 if wrong else 0.5)).relu(),
    )


def _normalised(norm, x, weight, bias):
    """In training, and then with the statistics which that has left."""
    state = weight.float(), bias.float(), torch.zeros(3), torch.ones(3)
    return torch.stack([norm(x, *state, is_training, 0.4, 1e-3)[0] for is_training in (True, False)])


def _by_native_norm(wrong, *inputs):
    return _normalised(lambda *given: torch.native_batch_norm(*given[:6], 0.6 if wrong else 0.4, 1e-3), *inputs)


for _library in ("cudnn", "miopen"):
    _add(f"{_library}_batch_norm", [[4, 3, 2], [3], [3]], _normalised, _by_native_norm)

# Four heads share the keys and values of two.
QKV = [[2, 4, 3, 8], [2, 2, 5, 8], [2, 2, 5, 8]]
MORE_QUERIES = [[2, 4, 7, 8], *QKV[1:]]
BIASED = [*QKV, [2, 4, 3, 5]]
# With a causal mask, the first row sees nothing.
HOLES = torch.tensor([[-math.inf, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, -math.inf, 0, 0, 0]])


def _scores(q, k, bias, shift, scale):
    scores = q @ k.repeat_interleave(2, 1).mT * scale + bias
    return scores.masked_fill(torch.arange(k.shape[2]) > torch.arange(q.shape[2])[:, None] + shift, -math.inf)


def _attended(q, k, v, bias=0, shift=math.inf, scale=8**-0.5):
    scores = _scores(q, k, bias, shift, scale)
    is_seen = scores.isfinite().any(-1, True)
    return scores.where(is_seen, 0).log_softmax(-1).exp() * is_seen @ v.repeat_interleave(2, 1)


def _lower_right(wrong, q, k, v):
    return _attended(q, k, v, shift=0 if wrong else k.shape[2] - q.shape[2])


def _upper_left(wrong, q, k, v, bias=HOLES):
    return _attended(q, k, v, bias, 2 if wrong else 0, 0.5)


def _by_position(op, q, k, v, *options):
    return op(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), *options)[0].transpose(1, 2)


FLASH, SDPA = "_scaled_dot_product_flash_attention", "_scaled_dot_product_"
_add(FLASH, QKV, lambda op, *qkv: op(*qkv, 0.0, True)[0], _lower_right)
_add(FLASH, MORE_QUERIES, lambda op, *qkv: op(*qkv, 0.0, True)[0], _lower_right, variant="_with_empty_rows")
_add(
    FLASH,
    QKV,
    lambda op, *qkv: op(*qkv, scale=0.5)[0],
    lambda wrong, q, k, v: _attended(q, k, v.flip(1) if wrong else v, scale=0.5),
    variant="_unmasked",
)
_add(
    FLASH,
    QKV,
    lambda op, *qkv: op(*qkv, 0.0, True)[1],
    lambda wrong, q, k, v: _scores(q, k, 0, 2, 8**-0.5).logsumexp(-1) * (1.001 if wrong else 1),
    variant="_logsumexp",
    has_gradient=False,
    out_dtype=torch.float32,
)
_add(
    "_flash_attention_forward",
    QKV,
    lambda *given: _by_position(*given, None, None, 3, 5, 0.0, True, False),
    _lower_right,
)
_add("_efficient_attention_forward", QKV, lambda *given: _by_position(*given, *[None] * 5, 0.0, 2), _lower_right)
for _op, _between in {
    SDPA + "efficient_attention": [True],
    SDPA + "cudnn_attention": [True],
    SDPA + "fused_attention_overrideable": [],
    SDPA + "attention_math_for_mps": [],
    "_cudnn_attention_forward": [None, None, 3, 5, True],
}.items():

    def _masked(op, q, k, v, bias=HOLES, between=_between):
        return op(q, k, v, bias.to(q.dtype).expand(2, 4, 3, 5), *between, 0.0, True, scale=0.5)[0]

    _add(_op, QKV, _masked, _upper_left)
_add(
    SDPA + "efficient_attention",
    BIASED,
    lambda op, q, k, v, bias: op(q, k, v, bias + HOLES.to(q.dtype), True, 0.0, True, scale=0.5)[0],
    lambda wrong, q, k, v, bias: _upper_left(False, q, k, v, (bias.detach() if wrong else bias) + HOLES),
    variant="_with_a_learned_bias",
)


def _codes(x):
    return (x.detach().float() * 16).to(torch.float8_e4m3fn)


def _dequantised(wrong, x, y, x_scale, y_scale, bias):
    return (_codes(x).float() @ _codes(y).float() + bias * wrong) * x_scale * y_scale + bias * (not wrong)


def _scaled(op, x, y, x_scale, y_scale, bias):
    return op(_codes(x), _codes(y), x_scale.float(), y_scale.float(), bias, None, x.dtype)


def _scaled_by_rows(op, x, y, x_scale, y_scale, bias):
    return op(_codes(x), _codes(y), [x_scale.float()], [1], [], [y_scale.float()], [1], [], bias, x.dtype)


BY_ROWS = [[4, 16], [16, 4], [4, 1], [1, 4], [4]]
_add("_scaled_mm", [*BY_ROWS[:2], [], [1], [4]], _scaled, _dequantised, has_gradient=False)
_add("_scaled_mm", BY_ROWS, _scaled, _dequantised, has_gradient=False, variant="_by_rows")
_add("_scaled_mm_v2", BY_ROWS, _scaled_by_rows, _dequantised, has_gradient=False)


def _rounded_if(wrong, x):
    return x.bfloat16().float() if wrong else x


TO_FLOAT32 = {"dtypes": ("float16",), "out_dtype": torch.float32}
for _op, _batch in {"mm": [], "bmm": [2]}.items():
    _shapes = [[*_batch, 3, 8], [*_batch, 8, 5]]
    _add(
        f"{_op}.dtype",
        _shapes,
        lambda op, x, y: op(x, y, torch.float32),
        lambda wrong, x, y: _rounded_if(wrong, x @ y),
        **TO_FLOAT32,
    )
    _add(
        "baddbmm.dtype" if _batch else "addmm.dtype",
        [[5], *_shapes],
        lambda op, bias, x, y: op(bias, x, y, torch.float32, beta=0.5, alpha=2),
        lambda wrong, bias, x, y: bias * (1 if wrong else 0.5) + 2 * (x @ y),
        **TO_FLOAT32,
    )
for _op, _after in {"_softmax": torch.exp, "_log_softmax": torch.clone}.items():
    _add(
        _op,
        [[4, 9]],
        lambda op, x: op(x, 1, True),
        lambda wrong, x, after=_after: _rounded_if(wrong, after(x - x.logsumexp(1, True))),
        **TO_FLOAT32,
    )
_add(
    "_addmm_activation",
    [[5], [3, 8], [8, 5]],
    lambda op, *inputs: op(*inputs, use_gelu=True),
    lambda wrong, *inputs: (F.silu if wrong else F.gelu)(torch.addmm(*inputs)),
)
_add(
    "_fused_rms_norm",
    [[4, 9], [9]],
    lambda op, x, weight: op(x, [9], weight, 0.1)[0],
    lambda wrong, x, weight: x * weight / (x.square().mean(1, True) + (0 if wrong else 0.1)).sqrt(),
)


def _owners(wrong):
    """For each group, which of 8 places it has. The second group is empty."""
    return F.one_hot(torch.tensor([0, 0, 0, 0 if wrong else 2, 2, 2, 2, 2])).T.float()


for _cut, (_shapes, _formula) in {
    "rows": ([[8, 8], [3, 8, 8]], "gi,ik,gkj->ij"),
    "columns": ([[3, 8, 8], [8, 8]], "gj,gik,kj->ij"),
    "sums": ([[8, 8], [8, 8]], "gk,ik,kj->gij"),
}.items():
    _add(
        "_grouped_mm",
        _shapes,
        lambda op, x, y: op(x, y, torch.tensor([3, 3, 8], dtype=torch.int32)),
        lambda wrong, x, y, formula=_formula: torch.einsum(formula, _owners(wrong), x, y),
        variant=f"_of_{_cut}",
    )


def _weights(gates):
    """Those with which PyTorch's cell takes the sums of the gates as its input, beside its hidden state."""
    return torch.eye(gates * 3), torch.linspace(-1, 1, gates * 9).half().float().view(-1, 3)


def _of_hidden(hidden, gates):
    return hidden @ _weights(gates)[1].to(hidden.dtype).T


def _lstm(wrong, x, hidden, cell, *biases):
    return torch.stack(torch.lstm_cell(x.roll(3 * wrong, 1), (hidden, cell), *_weights(4), *biases))


def _gru(wrong, x, hidden, *biases):
    return torch.gru_cell(x, hidden, *_weights(3), *(biases[::-1] if wrong else biases))


def _fused_lstm(op, x, hidden, *others):
    return torch.stack(op(x, _of_hidden(hidden, 4), *others)[:2])


_add("_thnn_fused_lstm_cell", [[2, 12], [2, 3], [2, 3], [12], [12]], _fused_lstm, _lstm)
_add("_thnn_fused_lstm_cell", [[2, 12], [2, 3], [2, 3]], _fused_lstm, _lstm, variant="_without_biases")
_add(
    "_thnn_fused_gru_cell",
    [[2, 9], [2, 3], [9], [9]],
    lambda op, x, hidden, *biases: op(x, _of_hidden(hidden, 3), hidden, *biases)[0],
    _gru,
)
