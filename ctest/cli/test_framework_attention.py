"""The allowances for attention and for other fused softmaxes, each with a fault just beyond it."""

import math

import pytest
from checking import error_of, failure_of, is_traced, passes

torch = pytest.importorskip("torch")
F = torch.nn.functional
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scores_of(q, k):
    return q @ k.mT / math.sqrt(q.shape[-1])


def shifted_powers(q, k):
    return (scores_of(q, k) - scores_of(q, k).amax(-1, keepdim=True)).exp()


def divided_before(q, k, v):
    powers = shifted_powers(q, k)
    return powers / powers.sum(-1, keepdim=True) @ v


def divided_after(q, k, v):
    powers = shifted_powers(q, k)
    return powers @ v / powers.sum(-1, keepdim=True)


def by_exp2(q, k, v):
    products = q @ k.mT
    powers = ((products - products.amax(-1, keepdim=True)) * (math.log2(math.e) / math.sqrt(q.shape[-1]))).exp2()
    return powers / powers.sum(-1, keepdim=True) @ v


def by_einsum(q, k, v):
    weights = (torch.einsum("bhid,bhjd->bhij", q, k) / math.sqrt(q.shape[-1])).softmax(-1)
    return torch.einsum("bhjd,bhij->bhid", v, weights)


WAYS = {
    "softmax": lambda q, k, v: scores_of(q, k).softmax(-1) @ v,
    "fused": lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
    "divided_before": divided_before,
    "divided_after": divided_after,
    "exp2": by_exp2,
    "einsum": by_einsum,
    "log_softmax": lambda q, k, v: scores_of(q, k).log_softmax(-1).exp() @ v,
    "logsumexp": lambda q, k, v: (scores_of(q, k) - scores_of(q, k).logsumexp(-1, keepdim=True)).exp() @ v,
    "transposed": lambda q, k, v: (v.mT @ scores_of(k, q).softmax(-2)).mT,
    "sum": lambda q, k, v: (scores_of(q, k).softmax(-1)[..., None] * v[..., None, :, :]).sum(-2),
}


def upcast(way):
    return lambda q, k, v: way(q.float(), k.float(), v.float()).to(q.dtype)


def flash(fault=None):
    class Flash(torch.autograd.Function):
        @staticmethod
        def forward(ctx, q, k, v):
            scores = scores_of(q.float(), k.float())
            scores = scores.to(q.dtype).float() if fault == "half scores" else scores
            log_total = scores.logsumexp(-1, keepdim=True)
            powers = (scores - scores.amax(-1, keepdim=True)).exp()
            out = (powers.to(q.dtype).float() @ v.float() / powers.sum(-1, keepdim=True)).to(q.dtype)
            ctx.save_for_backward(q, k, v, out, log_total.half().float() if fault == "short lse" else log_total)
            return out

        @staticmethod
        def backward(ctx, d_out):
            q, k, v, out, log_total = (tensor.float() for tensor in ctx.saved_tensors)
            dtype, d_out = d_out.dtype, d_out.float()
            off = 64 * torch.finfo(dtype).eps if dtype == torch.float32 else 8 * torch.finfo(dtype).eps
            row_term = (d_out * out).sum(-1, keepdim=True) * (1 - 8 * off * (fault == "small row term"))
            weights = (scores_of(q, k) - log_total).exp()
            d_scores = (weights * (d_out @ v.mT - row_term)).to(dtype).float() / math.sqrt(q.shape[-1])
            return (
                (d_scores @ k).to(dtype),
                (d_scores.mT @ q).to(dtype),
                (weights.to(dtype).float().mT @ d_out).to(dtype),
            )

    return Flash.apply


def drawn(dtype, keys=48, spread=3, width=32):
    shapes = ((40, spread), (keys, spread), (keys, 1))
    return [(torch.randn(1, 2, length, width) * scale).to(dtype).requires_grad_() for length, scale in shapes]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("way", WAYS)
def test_flash_attention_passes_however_the_reference_is_written(way, dtype):
    for args in (drawn(dtype), drawn(dtype, keys=1), drawn(dtype, keys=3, spread=6), drawn(dtype, width=1)):
        assert is_traced(passes(WAYS["fused"], upcast(WAYS[way]), args))
    passes(flash(), upcast(WAYS[way]), drawn(dtype))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("fault", "dtype"),
    [("short lse", torch.float32), ("short lse", torch.float16), ("half scores", torch.bfloat16)]
    + [("small row term", dtype) for dtype in DTYPES],
)
def test_its_subtle_faults_fail(way, fault, dtype):
    failure_of(flash(fault), upcast(WAYS[way]), drawn(dtype))


def test_a_sink_shares_the_error_of_the_row_term():
    def reference(q, k, v, sink):
        scores = torch.cat([scores_of(q.float(), k.float()), sink.expand(*q.shape[:-1], 1)], -1)
        return (scores.softmax(-1)[..., :-1] @ v.float()).to(q.dtype)

    class WithSink(torch.autograd.Function):
        @staticmethod
        def forward(ctx, q, k, v, sink, gain):
            scores = torch.cat([scores_of(q.float(), k.float()), sink.expand(*q.shape[:-1], 1)], -1)
            out = reference(q, k, v, sink)
            ctx.save_for_backward(out, gain * scores.softmax(-1)[..., -1:])
            return out

        @staticmethod
        def backward(ctx, d_out):
            out, weight = ctx.saved_tensors
            terms = weight * (d_out.float() * out.float()).sum(-1, keepdim=True)
            return None, None, None, -terms.sum(-2, keepdim=True), None

    args = [tensor.detach() for tensor in drawn(torch.float16, spread=1)] + [
        torch.full((1, 2, 1, 1), 4.0).requires_grad_()
    ]
    passes(lambda *given: WithSink.apply(*given, 1.0), reference, args)
    failure_of(lambda *given: WithSink.apply(*given, 1.05), reference, args)


def from_logsumexp(rounded):
    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x, rounded(x.logsumexp(-1, keepdim=True)))
            return x.softmax(-1)

        @staticmethod
        def backward(ctx, d_out):
            weights = (ctx.saved_tensors[0] - ctx.saved_tensors[1]).exp()
            return weights * (d_out - (weights * d_out).sum(-1, keepdim=True))

    return Softmax.apply


def test_a_backward_may_compute_the_softmax_again_from_its_logsumexp():
    def softmax(x):
        return x.softmax(-1)

    x = (torch.randn(16, 50) + 300).requires_grad_()
    passes(from_logsumexp(lambda total: total), softmax, (x,))
    failure_of(from_logsumexp(lambda total: total + 1e-3), softmax, (x,))
    masked = torch.randn(4, 50).index_fill(0, torch.tensor(2), -1e9).requires_grad_()
    failure_of(from_logsumexp(lambda total: total), softmax, (masked,))


def test_the_largest_entry_may_get_the_errors_of_its_row_and_no_more():
    def shifted(x, leak=0.0):
        top = x.amax(-1, keepdim=True)
        return (x - top).log_softmax(-1) + leak * (top - top.detach())

    def reference(x):
        return x.log_softmax(-1)

    x = torch.randn(8, 4096).requires_grad_()
    passes(shifted, reference, (x,))
    assert "8 of 32,768 entries differ" in str(failure_of(lambda x: shifted(x, 1e-2), reference, (x,)))


@pytest.mark.parametrize("product", [lambda x, w: x @ w, lambda x, w: F.conv1d(x.T[None], w.T[:, :, None])])
def test_a_float32_operand_that_never_was_half_may_not_be_rounded(product):
    args = torch.randn(8, 64).bfloat16(), torch.randn(64, 16)
    failure_of(lambda x, w: product(x.float(), w.bfloat16().float()), lambda x, w: product(x.float(), w), args)


def test_a_dequantised_weight_may_be_rounded_beside_a_half_operand():
    def reference(x, codes, scale):
        return x.float() @ (codes * scale)

    def rounding_to(dtype):
        return lambda x, codes, scale: x.float() @ (codes * scale).to(dtype).float()

    args = torch.randn(8, 64).half(), torch.randint(-127, 128, (64, 16), dtype=torch.int8), torch.rand(16) / 50
    passes(rounding_to(torch.float16), reference, args)
    failure_of(rounding_to(torch.bfloat16), reference, args)


@pytest.mark.parametrize("way", ["softmax", "fused"])
def test_weights_of_huge_scores_may_come_out_as_anything_in_the_backward(way):
    q, k, v = drawn(torch.float32, keys=12, spread=1e4, width=257)
    passes(WAYS["fused"], WAYS[way], (q.detach(), k.detach(), v), checks=["output"])
    assert "nothing was verified" in error_of(WAYS["fused"], WAYS[way], (q.detach(), k.detach(), v))


def test_terms_that_vanish_in_float16_may_all_be_lost():
    def reference(x, w):
        return (x.float() * 2.0**-26) @ w.float()

    args = (torch.rand(4, 256) + 0.5).half(), torch.full((256, 4), 1000.0).half()
    args[0][:, 0] = 2000
    passes(lambda x, w: (x.float() * 2.0**-26).half().float() @ w.float(), reference, args)
    failure_of(lambda x, w: reference(x, w) - 1e-2, reference, args)
