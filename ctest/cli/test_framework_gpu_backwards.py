"""`opvet.watch` judges the backwards of the GPU's attentions. Autograd in float64 stands in for them on the CPU."""

import contextlib
import math

import opvet as package
import pytest

torch = pytest.importorskip("torch")
aten = torch.ops.aten

SDPA = "_scaled_dot_product_"
ROWS, KEYS, SCALE = 5, 7, 0.4
# By op: whether it has the positions before the heads, the last key of the first row, and the length of its logsumexp.
OPS = {
    SDPA + "flash_attention_backward": (False, KEYS - ROWS, ROWS),
    SDPA + "efficient_attention_backward": (False, 0, 32),
    SDPA + "cudnn_attention_backward": (False, 0, ROWS),
    SDPA + "fused_attention_overrideable_backward": (False, 0, ROWS),
    "_flash_attention_backward": (True, KEYS - ROWS, ROWS),
    "_efficient_attention_backward": (True, KEYS - ROWS, 32),
    "_cudnn_attention_backward": (False, 0, ROWS),
}


def call_of(name, dtype):
    """Its arguments by name, and its right results."""
    schema, (is_by_position, last_key, padded) = getattr(aten, name).default._schema, OPS[name]
    names = [argument.name for argument in schema.arguments]
    has_bias, heads = bool({"bias", "attn_bias"} & set(names)), 4 if "efficient" in name else 2
    torch.manual_seed(0)
    shapes = [(4, ROWS, 8), (heads, KEYS, 8), (heads, KEYS, 8), (4, ROWS, KEYS), (4, ROWS, 8)]
    q, k, v, bias, d = (torch.randn(2, *shape, dtype=dtype).double().requires_grad_() for shape in shapes)
    scores = q @ k.repeat_interleave(4 // heads, 1).mT * SCALE + bias * has_bias
    scores = scores.where(torch.ones(ROWS, KEYS).tril(last_key) > 0, -math.inf)
    out = scores.softmax(-1) @ v.repeat_interleave(4 // heads, 1)
    *gradients, d_bias = torch.autograd.grad(out, (q, k, v, bias), d)

    def stored(x):
        return (x.transpose(1, 2) if is_by_position else x).detach().to(dtype)

    given = {
        **dict(zip(("query", "key", "value", "out", "grad_out", "grad_out_"), map(stored, (q, k, v, out, d, d)))),
        **dict.fromkeys(("bias", "attn_bias"), bias.detach().to(dtype)),
        **dict.fromkeys(("philox_seed", "philox_offset", "rng_state", "unused"), torch.tensor(0)),
        **dict.fromkeys(("max_q", "max_k", "max_seqlen_q", "max_seqlen_k"), KEYS),
        **dict.fromkeys(("is_causal", "bias_requires_grad"), True),
        **dict.fromkeys(("cum_seq_q", "cum_seq_k", "cu_seqlens_q", "cu_seqlens_k")),
        "logsumexp": torch.nn.functional.pad(scores.logsumexp(-1).detach().float(), (0, padded - ROWS), value=math.inf),
        "dropout_p": 0.0,
        "scale": SCALE,
        "custom_mask_type": 2,
        "grad_input_mask": [True] * 4,
    }
    results = [*map(stored, gradients), d_bias.to(dtype)][: len(schema.returns)]
    return {key: given[key] for key in names if key in given}, results


def watched(name, arguments, results):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(name, lambda *_, **__: tuple(result.clone() for result in results), "CPU")
        with contextlib.suppress(package.Mismatch), package.watch() as watch:
            getattr(aten, name).default(**arguments)
    return watch.report


@pytest.mark.parametrize(("dtype", "factor"), [(torch.float32, 1.001), (torch.bfloat16, 1.1)], ids=str)
@pytest.mark.parametrize("name", OPS)
def test_each_gradient_is_judged(name, dtype, factor):
    arguments, results = call_of(name, dtype)
    report = watched(name, arguments, results)
    assert not report.findings and report.judged == 1, report.text
    for wrong in results:
        assert watched(name, arguments, [one * factor if one is wrong else one for one in results]).findings
